"""What the shim adds to a PyTorch step, beside what PyTorch's own recorders add."""

import argparse
import contextlib
import random
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from bench.workers import WATCHED, Worker, missed, row, scratch
from frameworks.scenario import CURRENT, WITH_TRANSFORMERS
from sim import device

WARM_UP_ROUNDS, ROUNDS = 3, 12
# The Flight Recorder is on unless it is switched off.
QUIET = {"TORCH_FR_BUFFER_SIZE": 0, "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}


class Machine(NamedTuple):
    python: Path
    variables: dict

    def trainer(self, arguments, variables):
        script = Path(__file__).with_name("torch_worker.py")
        return Worker([self.python, script, *arguments], self.variables | QUIET | variables)


class Tool(NamedTuple):
    name: str
    variables: dict
    options: tuple = ()
    target: float | None = None


SHIM = Tool("the shim", WATCHED, target=1.03)
NO_TENSORS = Tool("with CUDNNWATCH_TENSORS=0", WATCHED | {"CUDNNWATCH_TENSORS": 0}, target=1.02)
HISTORY = Tool("PyTorch's memory history", {}, ("--memory-history",))
RECORDER = Tool("PyTorch's Flight Recorder", {"TORCH_FR_BUFFER_SIZE": 2000})
# With the steps in one round, and the tools to compare with none.
JOBS = {
    "convolutions": (20, [SHIM, NO_TENSORS, HISTORY]),
    "llama": (4, [SHIM, NO_TENSORS, HISTORY]),
    "convolutions --ddp": (20, [SHIM._replace(target=None), RECORDER]),
}


def simulated():
    return Machine(device.python(CURRENT), device.environment(frameworks=True) | WITH_TRANSFORMERS)


def time_rounds(machine, job, steps, tools):
    """For each tool, a step's time in each round. One set of processes takes turns at random."""
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(machine.trainer([*job.split(), *tool.options], tool.variables))
            for tool in tools
        ]
        times = {worker: [] for worker in workers}
        for _ in range(WARM_UP_ROUNDS + ROUNDS):
            for worker in random.sample(workers, len(workers)):
                times[worker].append(worker.ask(steps, 1)[0])
    return [times[worker][WARM_UP_ROUNDS:] for worker in workers]


def ratio_of(times, plain):
    return statistics.median(one / other for one, other in zip(times, plain, strict=True))


def compare(machine, job, steps, tools, set_count):
    """Two processes differ by as much as the shim adds, so it takes many sets of them."""
    sets = [time_rounds(machine, job, steps, [Tool("none", {}), *tools]) for _ in range(set_count)]
    step = statistics.median(time for plain, *_ in sets for time in plain)
    row(job, f"{step / 1000:.0f} µs a step")
    for place, tool in enumerate(tools, 1):
        ratios = [ratio_of(times[place], times[0]) for times in sets]
        error = statistics.stdev(ratios) / len(ratios) ** 0.5
        row(f"  {tool.name}", f"standard error {error:.3f}", statistics.mean(ratios), tool.target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="a real one, with this Python's PyTorch")
    parser.add_argument("--sets", type=int, default=20, help="of processes")
    options = parser.parse_args()
    machine = Machine(Path(sys.executable), {}) if options.gpu else simulated()
    for job, (steps, tools) in JOBS.items():
        compare(machine, job, steps, tools, options.sets)
    scratch.cleanup()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
