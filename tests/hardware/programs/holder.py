"""Holds all but 1.5 GiB of the GPU until its input is closed."""

import sys

import torch

block = torch.empty(torch.cuda.mem_get_info()[0] - (1536 << 20), dtype=torch.uint8, device="cuda")
print("holding", flush=True)
sys.stdin.read()
