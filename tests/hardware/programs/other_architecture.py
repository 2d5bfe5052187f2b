"""Uses the extension that build_extension.py has made."""

import torch

torch.ones(1).to("cuda")
torch.ops.load_library("./extension.so")
torch.ops.elsewhere.launch()
