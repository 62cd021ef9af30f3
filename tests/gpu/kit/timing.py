"""What the shim, and a light core dump, cost a healthy job."""

import json
import statistics
import time

from case import ANSWER, FAIL, OK, Case, Outcome, require
from questions import core_dump_settings
from workshop import python, records

MEASURING_SECONDS = 20
LEAST_ROUNDS = 3


def take_turns(workshop, trainers, steps):
    """The seconds of a step, by trainer, for each round. The first rounds only warm up."""
    rounds, labels, deadline = [], list(trainers), None
    while len(rounds) < 1 + workshop.rounds:
        if len(rounds) > LEAST_ROUNDS and time.monotonic() > deadline:
            break
        times = {}
        first = len(rounds) % len(labels)  # so that none always follows the same one
        for label in labels[first:] + labels[:first]:
            trainers[label].tell(steps)
            times[label] = float(trainers[label].wait_for_line(len(rounds) + 1)) / steps
        rounds.append(times)
        deadline = deadline or time.monotonic() + MEASURING_SECONDS
    return rounds[1:]


def measure(workshop, model, steps, target=None):
    """A second trainer without the shim shows the noise."""
    workshop.require_several_processes()
    words = python("timed_steps.py", model)
    dumps = core_dump_settings(workshop.scratch / "work" / "gpu.core")
    trainers = {
        "plain": workshop.start("plain", words),
        "watched": workshop.start_preloaded("watched", words),
        "control": workshop.start("control", words),
        "dumps": workshop.start("dumps", words, dumps),
    }
    rounds = take_turns(workshop, trainers, steps)
    for trainer in trainers.values():
        trainer.wait()
    (workshop.folder / "rounds.json").write_text(json.dumps(rounds))
    require(any(end["work"] for end in records(workshop.traces, "exit")), "the shim saw no launch")

    def ratio(label):
        return statistics.median(2 * r[label] / (r["plain"] + r["control"]) for r in rounds)

    step = statistics.median(times["plain"] for times in rounds)
    noise = statistics.median(times["control"] / times["plain"] for times in rounds)
    detail = (
        f"{ratio('watched'):.4f}x of a {step * 1000:.2f} ms step"
        f"{f', against {target}x' if target else ''}; two runs without the shim {noise:.4f}x; "
        f"light core dumps {ratio('dumps'):.4f}x; {len(rounds)} rounds"
    )
    return Outcome(ANSWER if not target else OK if ratio("watched") <= target else FAIL, detail)


CASES = [
    Case("resnet50", lambda workshop: measure(workshop, "resnet50", 5, target=1.005), seconds=90),
    Case("launch_bound", lambda workshop: measure(workshop, "small", 20), seconds=60),
]
