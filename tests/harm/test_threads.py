"""Threads and forks, with failures under way."""

import pytest

from harness import records


def test_64_threads_failing_at_once(job):
    assert "refusals: 6400" in job("crowd").stdout
    assert job.counts() == {"cudaMalloc": 3200, "cudnnConvolutionForward": 3200}
    assert records(job.traces, "exit")[0]["work"] == 6400


def test_thousands_of_short_lived_threads(job):
    job("short_lives")
    assert job.counts() == {"cudaMalloc": 4000}
    assert records(job.traces, "exit")[0]["work"] == 4000


@pytest.mark.parametrize("kibibytes", [24, 32, 64])
def test_small_stacks(job, kibibytes):
    assert "refusals: 200" in job("small_stacks", kibibytes << 10).stdout
    assert job.counts() == {"cudaMalloc": 100, "cudnnConvolutionForward": 100}


def test_fork_and_exec_while_other_threads_fail(job):
    assert "sound: 60" in job("forks").stdout
    calls = [failure["call"] for failure in records(job.traces, "failure")]
    assert calls.count("cudnnSetFilter4dDescriptor") == 30
    assert len(records(job.traces, "process")) == 31


def test_a_child_forked_while_the_shim_loads_a_library_can_use_the_loader(job):
    for _ in range(20):
        assert "unsound: 0" in job("forks_while_loading", env={"CUDNNWATCH_DRIVER": 0}).stdout


@pytest.mark.parametrize("program, status", [("", 3), ("/bin/true", 0)])
def test_exit_or_exec_while_other_threads_fail(job, program, status):
    assert job("leave_threads_behind", program).returncode == status
    [trace] = job.traces.iterdir()
    assert '"call":"cudaSetDevice"' in trace.read_text()


def test_a_cancelled_thread_leaves_no_lock_held(job):
    job("cancel")
    assert job.counts()["cudaSetDevice"] == 1
