"""For each line `STEPS SHAPES`, trains that many steps and prints the time of one, and the RSS."""

import argparse
import os
import sys
import time
from pathlib import Path

import torch
from torch import nn


def convolutions():
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )

    def loss_of(model, batch, side):
        images = torch.zeros(batch, 3, side, side, device="cuda")
        labels = torch.zeros(batch, dtype=torch.long, device="cuda")
        return nn.functional.cross_entropy(model(images), labels)

    return model, loss_of


def llama():
    """Its kernels are launched up to 30 Python frames below the user's line."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=1024, num_hidden_layers=2, **sizes))

    def loss_of(model, batch, length):
        tokens = torch.zeros(batch, length, dtype=torch.long, device="cuda")
        return model(input_ids=tokens, labels=tokens).loss

    return model.bfloat16(), loss_of


MODELS = {"convolutions": convolutions, "llama": llama}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", choices=MODELS)
parser.add_argument("--keep", type=int, default=0, help="this many small tensors meanwhile")
parser.add_argument("--ddp", action="store_true", help="as the only rank of a process group")
parser.add_argument("--memory-history", action="store_true", help="with PyTorch's own recorder")
options = parser.parse_args()

torch.set_num_threads(1)
model, loss_of = MODELS[options.model]()
model = model.cuda()
if options.ddp:
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(model)
if options.memory_history:
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
kept = [torch.empty(1, device="cuda") for _ in range(options.keep)]


def step(batch, side):
    optimizer.zero_grad()
    loss = loss_of(model, batch, side)
    loss.backward()
    optimizer.step()
    loss.item()


step(2, 8)  # while the other trainers start too
for line in sys.stdin:
    steps, shapes = map(int, line.split())
    start = time.process_time_ns()
    for number in range(steps):
        step(2 + number % shapes % 32, 8 + number % shapes // 32)
    elapsed = time.process_time_ns() - start
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4096
    print("result", elapsed / steps, resident, flush=True)
os._exit(0)  # the interpreter takes a second to end
