import torch

layer = torch.nn.Conv2d(3, 3, 3).to("cuda")
layer(torch.ones(1, 3, 3, 2).to("cuda"))
