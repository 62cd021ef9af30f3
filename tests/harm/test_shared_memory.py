"""The live states leave /dev/shm to the job. These tests have Docker's 64 MiB."""

import os

import pytest

from harness import BUILD, SHIM, execute, records
from needs import with_mounts

SIZE = 64 << 20
SMALL = f"mount -t tmpfs -o size={SIZE} none /dev/shm"


def crowd(job, scenario, count, faults=""):
    """Gives the bytes that the live states took."""
    words = [*with_mounts(SMALL), "env", f"LD_PRELOAD={SHIM}", BUILD / "harm/job", scenario, count]
    result = execute(words, {"CUDNNWATCH_DIR": job.traces, "SIM_FAULTS": faults}, cwd=job.folder)
    assert result.stdout.splitlines()[1:] == ["status: 0"] * count, result
    return int((job.folder / "used").read_text())


def with_live_state(job):
    return sum("live_state" in process for process in records(job.traces, "process"))


def test_a_process_that_does_no_gpu_work_takes_little(job):
    assert crowd(job, "askers", 48) <= 48 * max(64 << 10, 2 * os.sysconf("SC_PAGESIZE"))
    assert with_live_state(job) == 48


@pytest.mark.unsanitized
def test_any_number_stay_within_their_share(job):
    assert crowd(job, "askers", 400) <= 0.06 * SIZE
    assert 100 < with_live_state(job) < 400


def test_detail_goes_first_and_the_trace_keeps_it(job):
    assert 0.03 * SIZE < crowd(job, "workers", 24, "kernel=guilty*:sticky=700") <= 0.06 * SIZE
    assert with_live_state(job) == 24
    assert [launch["kernel"][:6] for launch in records(job.traces, "launch")] == ["guilty"] * 24
