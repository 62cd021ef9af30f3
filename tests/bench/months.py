"""`report` finds the newest run among 50,000 in under 0.5 s; and how long `clean` takes on them."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from bench.ranks import measure
from harness import ANALYZER, BUILD
from report.traces import START, Trace, failed_job

RUNS = 50_000
SECONDS_APART = 150


def store_run(folder, number, trace_of):
    at = number * SECONDS_APART
    name = time.strftime("%Y%m%dT%H%M%S.000Z.gpu01.77.", time.gmtime(START + at)) + f"{number:08x}"
    trace = trace_of(pid=1000 + number, at=at + 1, run=name)
    saved = {"type": "run", "format": 1, "run": name, "host": "gpu01", "pid": 1000 + number}
    saved |= {"start_time": START + at, "end_time": trace.now, "machine": {}}
    (folder / f"{name}.run.json").write_text(
        json.dumps(saved | {"status": trace.records[-1]["status"]})
    )
    for path in trace.write(folder), folder / f"{name}.run.json":
        os.utime(path, (trace.now, trace.now))


def healthy_job(**fields):
    trace = Trace(**fields).gpu()
    for index in range(16):
        trace.library(path=f"/opt/venv/lib/python3.11/site-packages/nvidia/lib/libpart{index}.so.9")
    return trace.algorithm(1).wait(100).exit()


def main():
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        folder, output = Path(scratch, "traces"), Path(scratch, "output")
        folder.mkdir()
        for number in range(RUNS):
            store_run(folder, number, failed_job if number == RUNS - 1 else healthy_job)

        def seconds(*words):
            with output.open("w") as file:
                return measure([ANALYZER, *words, folder], stdout=file)[0]

        newest = min(seconds("report", "--json") for _ in range(3))
        assert json.loads(output.read_text())["verdict"]["cause"] == "oom"
        whole = min(seconds("report", "--json", "--run", "1") for _ in range(3))
        cleaning = seconds("clean", "--max-size", "0")
        assert len(os.listdir(folder)) == 2, output.read_text()
    print(f"the newest of {RUNS:,} runs: {newest:.2f} s (at most 0.5 s)")
    print(f"reading them all: {whole:.2f} s, {whole / newest:.0f} times as long")
    print(f"removing them: {cleaning:.1f} s")
    return newest > 0.5


if __name__ == "__main__":
    sys.exit(main())
