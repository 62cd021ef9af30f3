"""What the shim adds to one call."""

import contextlib
import math
import sys
from pathlib import Path
from typing import NamedTuple

from bench.workers import WATCHED, Worker, instructions, missed, row, scratch
from harness import BUILD, CACHE

PROCESSES, ROUNDS, CALLS = 5, 100, 20_000
LOG = {"CUDNN_LOGDEST_DBG": "/dev/null"}
LTRACE = ["ltrace", "-o", "/dev/null", "-L", "-x", "cudnnSetTensor4dDescriptor@libcudnn.so.9"]
# For each tool, what comes before the command, and its variables.
TOOLS = {
    "none": ([], {}),
    "shim": ([], WATCHED),
    "cuDNN's own log, errors only": ([], LOG | {"CUDNN_LOGLEVEL_DBG": 1}),
    "cuDNN's own log, full": ([], LOG | {"CUDNN_LOGLEVEL_DBG": 3}),
    "ltrace (the job's own CPU time)": (LTRACE, {}),
}


class Loop(NamedTuple):
    libraries: str
    name: str
    calls: int = CALLS
    threads: int = 0  # of the loop's own, which have no Python frames
    tool: str = "shim"
    python: str = "3.11"  # the last whose code objects have no serial number, and so the slowest

    def plain(self):
        return self._replace(tool="none")

    def worker(self):
        return self.libraries, self.tool, self.python

    def process(self):
        prefix, variables = TOOLS[self.tool]
        worker = Path(__file__).with_name("shim_worker.py")
        library = BUILD / "bench" / f"loops-{self.libraries}.so"
        return [
            *prefix,
            CACHE / "pythons" / self.python / "bin/python",
            "-S",
            worker,
            library,
        ], variables


SET_4D = Loop("real", "set_4d")
RATIOS = {
    "real cudnnSetTensorNdDescriptor": Loop("real", "set_nd"),
    "real cudnnSetTensor4dDescriptor": SET_4D,
}
RIVALS = [
    SET_4D._replace(tool=tool, calls=calls)
    for tool, calls in zip(list(TOOLS)[2:], (CALLS, 200, 50), strict=True)
]
# With the most nanoseconds that each may add: 50 for a call that records its line, else 15.
ADDITIONS = [
    ("cudaGetLastError", Loop("idle", "last_error"), 15),
    ("cudnnBackendSetAttribute", Loop("idle", "set_attribute"), 15),
    ("cudaStreamQuery", Loop("idle", "query"), 15),
    ("cudaMemcpyAsync", Loop("idle", "copy"), 50),
    ("  the same with no Python frames", Loop("idle", "copy", threads=1), 15),
    ("cudaStreamSynchronize", Loop("idle", "synchronise"), 50),
    ("  the same with no Python frames", Loop("idle", "synchronise", threads=1), 15),
    ("cudaMalloc or cudaFree", Loop("idle", "allocate"), 50),
    ("  the same with no Python frames", Loop("idle", "allocate", threads=1), 50),
    ("cudaLaunchKernel", Loop("idle", "launch"), 50),
    ("  the same on Python 3.13", Loop("idle", "launch", python="3.13"), 50),
    ("  the same, and a cudaStreamSynchronize", Loop("idle", "launch_and_wait"), None),
    ("cudaGraphLaunch", Loop("idle", "replay"), 50),
    ("cudaEventRecord", Loop("idle", "record"), 15),
    ("cudaStreamWaitEvent", Loop("idle", "stream_wait"), 15),
    ("cudaEventSynchronize", Loop("idle", "wait_for_event"), 50),
    ("cudnnBackendExecute", Loop("idle", "execute"), 50),
    ("  the same on Python 3.13", Loop("idle", "execute", python="3.13"), 50),
    ("ncclAllReduce", Loop("idle", "all_reduce"), 50),
    ("a group of an ncclSend and an ncclRecv", Loop("idle", "exchange"), 200),
    ("cudaLaunchKernel and its cuLaunchKernel", Loop("sim", "launch"), 50),
    ("a tensor's allocation and free", Loop("idle", "make_tensor"), 100),
    ("  the same on Python 3.13", Loop("idle", "make_tensor", python="3.13"), 100),
]
# Long enough that the threads overlap. The last shows what the machine alone does to 8 threads.
CROWDS = {
    "set_4d": Loop("idle", "set_4d", 100_000),
    "launch": Loop("idle", "launch", 100_000),
    "tensors": Loop("idle", "make_tensor", 100_000),
    "real set_4d, no shim": SET_4D.plain(),
}
REFUSAL = Loop("sim", "refusal", 500)


def least_times(loops):
    """The least time of a call in each loop. Every round runs them all, so that a spell in which
    the machine is slow touches each alike."""
    least = dict.fromkeys(loops, math.inf)
    for _ in range(PROCESSES):
        with contextlib.ExitStack() as stack:
            kinds = {loop.worker(): loop for loop in least}
            workers = {k: stack.enter_context(Worker(*v.process())) for k, v in kinds.items()}
            for loop in list(least) * ROUNDS:
                [time] = workers[loop.worker()].ask(loop.name, loop.calls, loop.threads)
                least[loop] = min(least[loop], time)
    return least


def instructions_per_call(loop):
    few, many = (
        instructions(*loop.process(), f"{loop.name} {count} {loop.threads}\n")
        for count in (loop.calls, 2 * loop.calls)
    )
    return (many - few) / loop.calls


def describe(loop, time):
    plain, watched = (instructions_per_call(each) for each in (loop.plain(), loop))
    counts = f"{plain:.0f} -> {watched:.0f} instructions"
    return f"{time[loop.plain()]:.1f} -> {time[loop]:.1f} ns, {counts}"


def main():
    compared = [*RATIOS.values(), *(loop for _, loop, _ in ADDITIONS), REFUSAL]
    crowds = {work: [loop._replace(threads=n) for n in (1, 8)] for work, loop in CROWDS.items()}
    pairs = [*([loop.plain(), loop] for loop in compared), *crowds.values()]
    time = least_times([loop for pair in pairs for loop in pair] + RIVALS)

    for work, loop in RATIOS.items():
        row(work, describe(loop, time), time[loop] / time[loop.plain()], 1.10)
    for loop in RIVALS:
        plain = time[SET_4D.plain()]
        figures = f"{plain:.1f} -> {time[loop]:.1f} ns"
        row(f"  the same under {loop.tool}", figures, time[loop] / plain)
    for work, loop, target in ADDITIONS:
        row(work, describe(loop, time), time[loop] - time[loop.plain()], target, "ns")
    for work, (one, eight) in crowds.items():
        figures = f"{time[one]:.1f} -> {time[eight]:.1f} ns"
        target = 1.2 if one.tool == "shim" else None
        row(f"8 threads against one, {work}", figures, time[eight] / time[one], target)
    added = (time[REFUSAL] - time[REFUSAL.plain()]) / 1000
    row("a failure seen before", describe(REFUSAL, time), added, 20, "µs")
    scratch.cleanup()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
