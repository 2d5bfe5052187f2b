import torch

scores, labels = torch.zeros(4, 10).to("cuda"), torch.tensor([1, 2, 10, 3]).to("cuda")
print(torch.nn.functional.cross_entropy(scores, labels).item())
