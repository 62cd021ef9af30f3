import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(7200, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(100):
    images = torch.randn(64, 3, 32, 32, device="cuda")
    labels = torch.randint(1, 11, (64,), device="cuda")
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
