"""A convolution with only so many MiB to spare: autotune.py MEBIBYTES on|off."""

import sys

import torch

layer = torch.nn.Conv2d(64, 64, 3, padding=1, bias=False).requires_grad_(False).to("cuda")
layer(torch.ones(2, 64, 128, 128).to("cuda"))  # which loads cuDNN
batch = torch.ones(8, 64, 128, 128).to("cuda")
torch.cuda.empty_cache()
spare = batch.numel() * 4 + (int(sys.argv[1]) << 20)  # the result is as large as the batch
ballast = torch.empty(torch.cuda.mem_get_info()[0] - spare, dtype=torch.uint8, device="cuda")
torch.backends.cudnn.benchmark = sys.argv[2] == "on"
layer(batch)
torch.cuda.synchronize()
