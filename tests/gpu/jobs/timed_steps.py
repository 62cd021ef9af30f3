"""For each count of steps on stdin, prints the seconds they took. Usage: timed_steps.py MODEL"""

import sys
import time

import quiet_exit  # noqa: F401
import resnet
import torch
from torch import nn


def resnet50():
    model = resnet.resnet50()
    assert sum(weights.numel() for weights in model.parameters()) == 25_557_032
    # Four trainers share the card.
    batch = 32 if torch.cuda.get_device_properties(0).total_memory > 20 << 30 else 4
    return model, torch.randn(batch, 3, 224, 224)


def small():
    """Its kernels take less time than their launches, so no GPU time hides the shim's."""
    layers = [layer for _ in range(8) for layer in (nn.Conv2d(8, 8, 3, padding=1), nn.ReLU())]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 1000)), torch.randn(4, 8, 8, 8)


model, images = (part.cuda() for part in globals()[sys.argv[1]]())
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
labels = torch.randint(1000, (len(images),), device="cuda")
for request in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(request)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    torch.cuda.synchronize()
    print(time.perf_counter() - start, flush=True)
