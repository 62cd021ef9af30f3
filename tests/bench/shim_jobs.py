"""What the shim adds to a whole process: its start, and resident memory."""

import os
import shutil
import statistics
import sys
import time

from bench.shim_steps import simulated
from bench.workers import WATCHED, instructions, missed, row, scratch
from harness import environment
from sim import device

TORCH = device.python("torch-current")
MIB = 1 << 20


def seconds_to_run(command, variables):
    start = time.perf_counter()
    os.waitpid(os.posix_spawn(command[0], command, variables), 0)
    return time.perf_counter() - start


def median_ratio(pairs):
    return statistics.median(watched / plain for plain, watched in pairs)


def compare_starts(work, command, rounds, target):
    """With a copy of the shim, as installed: the linker's own file is slower to map."""
    installed = {"LD_PRELOAD": shutil.copy(WATCHED["LD_PRELOAD"], scratch.name)}
    settings = environment(), environment(WATCHED | installed)
    pairs = [[seconds_to_run(command, variables) for variables in settings] for _ in range(rounds)]
    plain, watched = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    counts = [instructions(command, v) for v in ({}, WATCHED)]
    figures = f"{plain:.3f} -> {watched:.3f} ms, {counts[1] / counts[0]:.3f}x instructions"
    row(work, figures, median_ratio(pairs), target)


def compare_memory(work, *options):
    """A step makes some 140 wrapped calls, so 72,000 steps make 10 million."""
    machine, job = simulated(), ["convolutions", *options]
    with machine.trainer(job, {}) as plain, machine.trainer(job, WATCHED) as watched:
        added = [
            (watched.ask(18_000, 2048)[1] - plain.ask(18_000, 2048)[1]) / MIB for _ in range(4)
        ]
    figures = "by quarters: " + ", ".join(f"{mebibytes:.1f}" for mebibytes in added)
    row(work, figures, max(added), 12, "MiB")


def main():
    compare_starts("starting /bin/true", ["/bin/true"], 2000, 1.15)
    compare_starts("import torch", [str(TORCH), "-c", "import torch"], 30, 1.02)
    compare_memory("resident memory, 2,048 shapes")
    compare_memory("  the same with 300,000 live tensors", "--keep", 300_000)
    scratch.cleanup()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
