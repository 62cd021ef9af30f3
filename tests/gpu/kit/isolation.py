"""Runs a case in a process session of its own, so that all it started can be ended."""

import contextlib
import json
import os
import select
import signal
import threading
import time
import traceback
from dataclasses import asdict
from pathlib import Path

from case import FAIL, TIMEOUT, Ended, Outcome

EXIT_SECONDS = 5


def others_in_session(session):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = path.read_bytes().rpartition(b")")[2].split()
            # A process holds its GPU memory until its last thread is gone.
            alive = fields[0] != b"Z" or int(fields[17]) > 1
            if int(fields[3]) == session and alive and int(path.parent.name) != os.getpid():
                found.append(int(path.parent.name))
    return found


def end_session(session):
    """A process that is wedged in the driver outlives SIGKILL, so the wait has a limit."""
    deadline = time.monotonic() + EXIT_SECONDS
    while (pids := others_in_session(session)) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)


def end_with_parent(lifeline):
    """If the kit is killed, no job may stay behind and hold the card."""
    os.read(lifeline, 1)
    end_session(os.getpid())
    os._exit(1)


def outcome_of(case, workshop):
    try:
        return case.run(workshop)
    except Ended as ended:
        return ended.outcome
    except Exception as error:
        (workshop.folder / "kit-error.txt").write_text(traceback.format_exc())
        return Outcome(FAIL, f"the kit itself failed: {error!r}")


def serve(case, workshop, lifeline, answer):
    try:
        os.setsid()
        threading.Thread(target=end_with_parent, args=[lifeline], daemon=True).start()
        os.write(answer, json.dumps(asdict(outcome_of(case, workshop))).encode() + b"\n")
    finally:
        os._exit(0)


def run_case(case, workshop, seconds):
    workshop.enter(case.name)
    lifeline, held = os.pipe()
    answers, answer = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(held)
        serve(case, workshop, lifeline, answer)
    os.close(lifeline)
    os.close(answer)
    try:
        with open(answers, "rb") as stream:
            if not select.select([stream], [], [], seconds)[0]:
                return Outcome(TIMEOUT, f"ended after {seconds:.0f} s")
            line = stream.readline()
        return Outcome(**json.loads(line)) if line else Outcome(FAIL, "the case was killed")
    finally:
        end_session(child)
        os.close(held)
        os.waitpid(child, 0)
        workshop.leave()
