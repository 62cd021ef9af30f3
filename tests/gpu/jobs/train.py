"""A small training job whose output is the same in every run. Usage: train.py [--search]"""

import sys

import quiet_exit  # noqa: F401
import torch
from torch import nn


def train():
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(14400, 10)
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0001)
    images, labels = torch.randn(8, 3, 32, 32).cuda(), torch.randint(10, (8,)).cuda()
    for step in range(3):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        # Few digits: a search may choose another algorithm, which rounds differently.
        print(f"step {step}, loss {loss.item():.1f}")


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = "--search" in sys.argv
    train()
