"""PyTorch jobs that fail for real, each for a known reason. Usage: faults.py NAME"""

import contextlib
import ctypes
import itertools
import sys

import driver_api
import quiet_exit  # noqa: F401
import torch
from torch.nn import functional

PR_SET_PTRACER, ANYONE = 0x59616D61, -1


def start():
    torch.zeros(1, device="cuda")
    torch.cuda.synchronize()


def convolution():
    model, images = torch.nn.Conv2d(3, 16, 3).cuda(), torch.ones(8, 3, 32, 32, device="cuda")
    model(images).sum().item()
    driver_api.launch_wild_write()
    with contextlib.suppress(RuntimeError):
        torch.cuda.synchronize()
    model(images)


def fill_the_cache():
    """So that PyTorch needs no more memory. One small tensor keeps it from freeing the rest."""
    torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    return torch.empty(2 << 20, dtype=torch.uint8, device="cuda")


def full_card():
    """Waits while another process fills the card, then tries ever new kernels of cuDNN's."""
    kinds = itertools.product((torch.float32, torch.float16, torch.float64), (3, 1, 5, 7), (16, 3))
    inputs = [
        (
            torch.ones(8, depth, 32, 32, dtype=dtype, device="cuda"),
            torch.ones(64, depth, size, size, dtype=dtype, device="cuda"),
        )
        for dtype, size, depth in kinds
    ]
    kept = fill_the_cache()
    torch.cuda.synchronize()
    print("ready")
    sys.stdin.readline()
    for images, weights in inputs:
        functional.conv2d(images, weights)
    del kept


def too_large():
    total = torch.cuda.get_device_properties(0).total_memory
    torch.empty(2 * total, dtype=torch.uint8, device="cuda")


def use_label_out_of_range():
    scores = torch.zeros(4, 10, dtype=torch.float64, device="cuda")
    labels = torch.tensor([0, 1, 2, 10], device="cuda")
    return functional.nll_loss(scores, labels)


def bad_label():
    loss = use_label_out_of_range()
    (loss * 2).item()


def wrong_ordinal():
    torch.zeros(1).to(f"cuda:{torch.cuda.device_count()}")


def wrong_architecture():
    start()
    source = b'extern "C" __global__ void idle() {}'
    driver_api.launch(driver_api.cubin_for_another_gpu(source, torch.version.cuda), b"idle")


def illegal_address():
    start()
    driver_api.launch_wild_write()


def failure_in_capture():
    """The shim asks the driver about a failure, and the capture must survive that."""
    values = torch.ones(4, device="cuda")
    values.mul_(2)  # a kernel's first launch loads it, which a capture may forbid
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        try:
            torch.zeros(1).to(f"cuda:{torch.cuda.device_count()}")
        except RuntimeError:
            values.mul_(2)
    graph.replay()
    print(values.sum().item())


def hang():
    # Under Yama, `attach` may otherwise read only its own children.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(ANYONE), 0, 0, 0)
    start()
    driver_api.launch_endless()
    print("launched")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
