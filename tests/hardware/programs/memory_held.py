"""Asks for 2 GiB, which is little unless holder.py runs."""

import torch

block = torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
