"""What a case works with: its folder, the release, and ways to start jobs."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from functools import cached_property

from case import JOBS, KIT, require, skip_unless

ANALYZER = KIT / "release/bin/cudnnwatch"
CACHES = "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"


def python(script, *arguments):
    return [sys.executable, JOBS / script, *arguments]


def records(traces, kind):
    """The whole records of one type in a trace folder."""
    found = []
    for trace in sorted(traces.glob("*.jsonl")):
        for line in trace.read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                found.append(json.loads(line))
    return [record for record in found if record["type"] == kind]


def plain_environment():
    """The user's own, but without a cudnnwatch that they may have left on."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CUDNNWATCH_")}
    preloads = re.split("[ :]", kept.pop("LD_PRELOAD", ""))
    others = ":".join(path for path in preloads if path and "libcudnnwatch" not in path)
    return {**kept, "LD_PRELOAD": others} if others else kept


class Process:
    """Its output goes to files, which are kept even if it never ends."""

    def __init__(self, words, env, stem, cwd):
        self.files = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.files[0].open("w") as out, self.files[1].open("w") as errors:
            self.child = subprocess.Popen(
                [str(word) for word in words],
                env={name: str(value) for name, value in env.items()},
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=errors,
                bufsize=0,
            )
        self.pid = self.child.pid

    @property
    def stdout(self):
        return self.files[0].read_text(errors="replace")

    @property
    def stderr(self):
        return self.files[1].read_text(errors="replace")

    @property
    def status(self):
        return self.child.returncode

    @property
    def last_words(self):
        """The line that says best why it failed."""
        lines = self.stderr.partition("\ncudnnwatch: the job ")[0].strip().splitlines()
        raised = [line for line in lines if re.match(r"(\[rank\d+\]: )?[\w.]+Error\b", line)]
        return (raised or lines or [f"status {self.status}"])[-1][:200]

    def tell(self, line=""):
        self.child.stdin.write(f"{line}\n".encode())

    def wait_for_line(self, number=1):
        while True:
            ended = self.child.poll() is not None
            lines = self.stdout.split("\n")
            if len(lines) > number:
                return lines[number - 1]
            require(not ended, f"{self.files[0].stem} ended early: {self.last_words}")
            time.sleep(0.01)

    def wait(self, seconds=None):
        """After `seconds` it is killed, and its status is None."""
        self.child.stdin.close()
        try:
            self.child.wait(seconds)
        except subprocess.TimeoutExpired:
            self.child.kill()
        return self

    def answer(self):
        """The JSON that it prints."""
        self.wait()
        require(self.stdout.strip(), self.last_words)
        return json.loads(self.stdout)


class Workshop:
    def __init__(self, scratch, rounds, slow):
        self.scratch, self.rounds, self.slow = scratch, rounds, slow
        self.kept = scratch / "results"
        self.kept.mkdir()
        self.learned = {}
        self.folder = self.kept

    def enter(self, name):
        self.folder = self.kept / name
        self.folder.mkdir()

    def leave(self):
        """Removes the live states that this case's killed jobs left in shared memory."""
        for traces in self.folder.glob("*traces"):
            for process in records(traces, "process"):
                with contextlib.suppress(KeyError, OSError):
                    os.unlink(process["live_state"])
        shutil.rmtree(self.scratch / "work", ignore_errors=True)

    @property
    def traces(self):
        return self.folder / "traces"

    @cached_property
    def shim(self):
        return self.cudnnwatch("shim-path", "--shim-path").stdout.strip()

    def start(self, label, words, env=None):
        """Each label has caches of its own, so that a watched job compiles for itself."""
        work = self.scratch / "work" / label
        work.mkdir(parents=True, exist_ok=True)
        settings = {
            **plain_environment(),
            **{name: work / name.lower() for name in CACHES},
            **self.learned.get("layers_off", {}),
            "PYTHONDONTWRITEBYTECODE": 1,
            "PYTHONUNBUFFERED": 1,
            "CUDNNWATCH_DIR": self.traces,
            **(env or {}),
        }
        return Process(words, settings, self.folder / label, work)

    def start_preloaded(self, label, words, env=None):
        preload = ":".join(filter(None, [self.shim, plain_environment().get("LD_PRELOAD")]))
        return self.start(label, words, {"LD_PRELOAD": preload, **(env or {})})

    def start_under_run(self, label, words, env=None, options=()):
        return self.start(label, [ANALYZER, "run", *options, "--", *words], env)

    def cudnnwatch(self, label, *arguments):
        return self.start(label, [ANALYZER, *arguments]).wait()

    def report(self):
        self.cudnnwatch("report", "report", "--verbose", self.traces)
        return self.cudnnwatch("report-json", "report", "--json", self.traces).answer()

    def ask(self, question, env=None):
        return self.start(question, python("questions.py", question), env).answer()

    def require_several_processes(self):
        skip_unless(not self.learned.get("exclusive"), "the card takes one process at a time")

    def together(self, *starters, seconds=None, in_turns=False):
        """Calls each, and waits for the processes: all at once, if the card can be shared."""
        if in_turns or self.learned.get("exclusive"):
            return [start().wait(seconds) for start in starters]
        processes = [start() for start in starters]
        began = time.monotonic()
        return [
            process.wait(seconds and max(0.1, began + seconds - time.monotonic()))
            for process in processes
        ]
