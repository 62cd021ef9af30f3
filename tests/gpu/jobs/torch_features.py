"""What today's PyTorch jobs use. Usage: torch_features.py FEATURE healthy|failing"""

import os
import sys

import torch
from faults import use_label_out_of_range
from torch.nn import functional
from train import train

failing = sys.argv[2] == "failing"


def compiled():
    table = torch.ones(1000, 64, device="cuda", requires_grad=True)

    @torch.compile
    def scale(table):
        return (table * 2).relu().sum()

    @torch.compile
    def look_up(ids):
        return functional.embedding(ids, table).sum()

    if failing:
        ids = torch.full((8, 32), 1000).cuda()
        loss = look_up(ids)
    else:
        loss = scale(table)
        loss.backward()
    print(loss.item())


def graph():
    scores = torch.zeros(4, 10, dtype=torch.float64 if failing else torch.float32, device="cuda")
    labels = torch.zeros(4, dtype=torch.long, device="cuda")
    step = torch.cuda.CUDAGraph()
    with torch.cuda.graph(step):
        loss = functional.nll_loss(scores, labels)
    labels.copy_(torch.full((4,), 10 if failing else 9))
    step.replay()
    print(loss.item())


def allocator():
    train()
    kept, total = [], torch.cuda.get_device_properties(0).total_memory
    while failing:
        kept.append(torch.empty(total // 8, dtype=torch.uint8, device="cuda"))


def profiler():
    activities = torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA
    with torch.profiler.profile(activities=activities) as profile:
        train()
        if failing:
            sys.excepthook = leave_at_once  # the profiler crashes at the interpreter's end
            use_label_out_of_range().item()
    kinds = [event.device_type for event in profile.events()]
    print("the profiler saw kernels:", torch.autograd.DeviceType.CUDA in kinds)


def leave_at_once(*exception):
    sys.__excepthook__(*exception)
    sys.stdout.flush()
    os._exit(1)


def nccl():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    values = torch.ones(1024, device="cuda")
    torch.distributed.all_reduce(values)
    print(values.sum().item())
    if failing:
        # PyTorch's threads race with the interpreter's end, which then crashes in various ways.
        sys.excepthook = leave_at_once
        loss = use_label_out_of_range()
        torch.distributed.all_reduce(loss)
        loss.item()
    torch.distributed.destroy_process_group()


globals()[sys.argv[1]]()
