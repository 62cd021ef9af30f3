"""Checks cudnnwatch on this machine's GPU, and leaves summary.txt and results.tar.gz in FOLDER."""

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import allocations
import endings
import installed
import isolation
import lines
import memory
import mission
import questions
import real_nccl
import smoke
import timing
import traps
from case import FAIL, KIT, LATE, Outcome
from results import Results
from workshop import Workshop

PARTS = {
    "smoke": smoke.CASES,
    "mission": mission.CASES,
    "traps": traps.CASES,
    "lines": lines.CASES,
    "memory": memory.CASES,
    "installed": installed.CASES,
    "allocations": allocations.CASES,
    "ranks": real_nccl.CASES,
    "endings": endings.CASES,
    "questions": questions.CASES,
    "timing": timing.CASES,
}
# Fifteen minutes, less the time to end a case and save it.
TOTAL_SECONDS = 880
LEAST_SECONDS = 10


def parse_options():
    listing = "\n".join(
        f"  {part}: {' '.join(case.name for case in cases)}" for part, cases in PARTS.items()
    )
    parser = argparse.ArgumentParser(
        prog="run",
        description=__doc__,
        epilog=f"parts, and their cases:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--slow", type=float, default=1, metavar="N", help="N times each limit")
    parser.add_argument("--rounds", type=int, default=30, metavar="N", help="of timing, at most")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("parts", nargs="*", metavar="PART", help="a part or a case; all by default")
    options = parser.parse_args()
    known = {*PARTS, *(case.name for cases in PARTS.values() for case in cases)}
    for name in sorted(set(options.parts) - known):
        parser.error(f"no such part or case: {name} (see --help)")
    if not 0 < options.slow < 1000 or options.rounds < 1:
        parser.error("--slow and --rounds take a positive number")
    return options


def chosen_cases(names):
    """The check for a GPU always comes first."""
    return [
        (part, case)
        for part, cases in PARTS.items()
        for case in cases
        if not names or part in names or case.name in names or case is smoke.GPU
    ]


def run_cases(cases, results, workshop, slow):
    deadline = time.monotonic() + TOTAL_SECONDS * slow
    for _, case in cases:
        left = deadline - time.monotonic()
        if left < LEAST_SECONDS:
            results.finish(case, Outcome(LATE, "the kit's time was used up; run it by its name"))
            continue
        results.begin(case)
        outcome = isolation.run_case(case, workshop, min(case.seconds * slow, left))
        workshop.learned.update(outcome.learned)
        if case is smoke.GPU and outcome.failed:
            results.finish(case, Outcome(FAIL, f"no GPU that PyTorch can use: {outcome.detail}"))
            return
        results.finish(case, outcome)


def main():
    options = parse_options()
    # Several jobs abort on purpose, and a CUDA process's core file takes gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    cases = chosen_cases(options.parts)
    with tempfile.TemporaryDirectory(prefix="gpu-kit-") as scratch:
        workshop = Workshop(Path(scratch), options.rounds, options.slow)
        version = (KIT / "VERSION").read_text().strip()
        title = f"cudnnwatch {version} on {os.uname().machine}, Linux {os.uname().release}"
        try:
            results = Results(options.folder, workshop.kept, title, cases)
        except OSError as error:
            print(f"run: cannot write in {options.folder}: {error.strerror}", file=sys.stderr)
            return 2
        try:
            run_cases(cases, results, workshop, options.slow)
        except KeyboardInterrupt:
            results.interrupt()
        return results.close()


if __name__ == "__main__":
    sys.exit(main())
