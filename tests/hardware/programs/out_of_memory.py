"""Asks for a quarter of the GPU's memory, five times."""

import torch

total = torch.cuda.mem_get_info()[1]
blocks = [torch.empty(total // 4, dtype=torch.uint8, device="cuda") for _ in range(5)]
