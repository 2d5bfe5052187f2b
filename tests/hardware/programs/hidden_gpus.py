"""Sound, unless CUDA_VISIBLE_DEVICES is empty."""

import torch

torch.ones(1).to("cuda")
