"""The same jobs with and without `run`, over every kind of destination."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ANALYZER, environment, execute
from needs import with_mounts
from run.destinations import DESTINATIONS, Stream

JOB = Path(__file__).with_name("output_job.py")
UNDER_RUN = [ANALYZER, "run", "--"]


def observe(folder, prefix, job, make_destination):
    """How the job ended, what it noted, and what arrived."""
    folder.mkdir()
    destination = make_destination(folder)
    ready, job_is_ready = os.pipe()

    def arrange():
        if destination.descriptor is None:
            os.closerange(1, 3)
        if destination.file_size_limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, [destination.file_size_limit] * 2)

    process = subprocess.Popen(
        [*prefix, sys.executable, JOB, job, folder / "notes"],
        env=environment({"READY": job_is_ready}),
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=destination.descriptor,
        stderr=destination.descriptor,
        pass_fds=[job_is_ready],
        preexec_fn=arrange,
        start_new_session=True,
    )
    os.close(job_is_ready)
    destination.job_started()
    if job == "outlive_the_reader":
        os.read(ready, 1)  # which returns only if `run` holds no copy of the other end
        destination.reader_leaves()
    elif isinstance(destination, Stream) and destination.reader is not None:
        destination.thread.start()
    os.close(ready)
    process.communicate(timeout=60)
    notes = (folder / "notes").read_text() if (folder / "notes").exists() else None
    return process.returncode, notes, destination.received()


@pytest.mark.parametrize("destination", DESTINATIONS)
@pytest.mark.parametrize("job", ["examine", "rewrite", "flood", "outlive_the_reader", "go_raw"])
def test_the_job_and_its_reader_see_no_difference(tmp_path, job, destination):
    plain = observe(tmp_path / "plain", [], job, DESTINATIONS[destination])
    assert plain[0] in (0, -13), "the job itself is broken"
    assert observe(tmp_path / "watched", UNDER_RUN, job, DESTINATIONS[destination]) == plain


def test_a_full_disk_fails_the_job(tmp_path):
    def fill(*prefix):
        script = 'mount -t tmpfs -o size=64k none disk; "$@" >disk/out 2>&1 || echo $?'
        script += "; wc -c <disk/out; exit"
        words = [*with_mounts(script), *prefix, sys.executable, "-c", "print('x' * 10**6)"]
        return execute(words, cwd=tmp_path).stdout

    (tmp_path / "disk").mkdir()
    assert fill(*UNDER_RUN) == fill() != "65536\n"


def test_a_reader_sees_the_end_when_the_job_closes_its_stdout(start):
    process = start("import os; os.close(1); input()")
    assert process.stdout.read() == ""
    assert process.poll() is None
