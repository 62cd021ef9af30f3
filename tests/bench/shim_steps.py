"""What the shim adds to a PyTorch step on the simulated device, beside PyTorch's own recorders."""

import contextlib
import random
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from bench.workers import WATCHED, Worker, missed, row, scratch
from frameworks.scenario import CURRENT, WITH_TRANSFORMERS
from sim import device

# Processes differ by as much as the shim adds, so it takes many of them.
PROCESSES, WARM_UP_ROUNDS, ROUNDS = 12, 3, 25
# The Flight Recorder is on unless it is switched off.
SIMULATED = device.environment(frameworks=True) | WITH_TRANSFORMERS | {"TORCH_FR_BUFFER_SIZE": 0}


class Tool(NamedTuple):
    name: str
    variables: dict
    options: tuple = ()
    target: float | None = None


PLAIN = Tool("", {})
AGAIN = Tool("a second trainer with no tool", {})
SHIM = Tool("the shim", WATCHED, target=1.03)
WITHOUT_TENSORS = Tool(
    "the shim, CUDNNWATCH_TENSORS=0", WATCHED | {"CUDNNWATCH_TENSORS": 0}, (), 1.02
)
HISTORY = Tool("PyTorch's memory history", {}, ("--memory-history",))
RECORDER = Tool("PyTorch's Flight Recorder", {"TORCH_FR_BUFFER_SIZE": 2000})


def trainer(*arguments):
    return [device.python(CURRENT), Path(__file__).with_name("torch_worker.py"), *arguments]


def time_rounds(job, steps, tools):
    """For each tool, a step's time in each round. One set of processes takes turns at random."""
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(trainer(*job, *tool.options), SIMULATED | tool.variables))
            for tool in tools
        ]
        times = {worker: [] for worker in workers}
        for _ in range(WARM_UP_ROUNDS + ROUNDS):
            for worker in random.sample(workers, len(workers)):
                times[worker].append(worker.ask(steps, 1)[0])
    return [times[worker][WARM_UP_ROUNDS:] for worker in workers]


def ratio_of(times, plain):
    return statistics.median(one / other for one, other in zip(times, plain, strict=True))


def compare_times(job, steps, tools, processes=PROCESSES):
    sets = [time_rounds(job, steps, [PLAIN, *tools]) for _ in range(processes)]
    step = statistics.median(time for plain, *_ in sets for time in plain)
    row(" ".join(job), f"{step / 1000:.0f} µs a step")
    for place, tool in enumerate(tools, 1):
        ratios = [ratio_of(times[place], times[0]) for times in sets]
        error = statistics.stdev(ratios) / len(ratios) ** 0.5
        row(f"  {tool.name}", f"standard error {error:.3f}", statistics.mean(ratios), tool.target)


def main():
    for model, steps in ("convolutions", 20), ("llama", 4):
        compare_times([model], steps, [SHIM, WITHOUT_TENSORS, HISTORY, AGAIN])
    compare_times(["convolutions", "--ddp"], 20, [SHIM._replace(target=None), RECORDER])
    scratch.cleanup()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
