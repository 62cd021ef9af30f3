"""Whatever is wrong around the job, it runs as without the shim, and leaves a trace if it can."""

import ctypes.util
import os
import resource
import subprocess

import pytest

from harness import BUILD, SHIM, environment, records, report, shim_settings
from needs import with_mounts

ALL_OF_FAIL = {
    "cudnnConvolutionForward": 1,
    "cudaMalloc": 3,
    "cudaSetDevice": 1,
    "cudaGetLastError": 1,
}


def test_a_missing_folder_is_made(job):
    job("fail", env={"CUDNNWATCH_DIR": job.folder / "a/b"})
    assert job.counts(job.folder / "a/b") == ALL_OF_FAIL


@pytest.mark.parametrize(
    "script",
    [
        "mount -t tmpfs -o ro none traces",
        "mount -t tmpfs -o size=4k none traces; head -c 4096 /dev/zero >traces/filler",
    ],
    ids=["read-only", "full"],
)
def test_a_folder_that_takes_nothing_is_replaced(job, script):
    job.traces.mkdir()
    job("fail", prefix=with_mounts(script))
    [fallback] = job.folder.glob("cudnnwatch-*")
    assert f"the trace goes to {fallback}" in job.warnings
    assert job.counts(fallback) == ALL_OF_FAIL


def test_a_folder_that_fills_up_keeps_whole_lines(job):
    job.traces.mkdir()
    script = 'mount -t tmpfs -o size=16k none traces; "$@" || cp -rT traces kept; exit'
    job("flood", 100, prefix=with_mounts(script))
    assert "No space left on device" in job.warnings
    assert job.counts(job.folder / "kept")["cudnnConvolutionForward"] >= 1


@pytest.mark.parametrize(
    "script",
    [
        "mount -t tmpfs -o size=64k none /dev/shm",
        "mount -t tmpfs -o ro none /dev/shm",
        "mount -t tmpfs none /dev",
    ],
    ids=["full", "read-only", "missing"],
)
def test_no_shared_memory(job, script):
    job("fail", prefix=with_mounts(script))
    assert "no live state" in job.warnings
    assert job.counts() == ALL_OF_FAIL


@pytest.mark.unsanitized
def test_no_proc(job):
    job("fail", prefix=with_mounts("mount -t tmpfs none /proc"))
    assert job.counts() == ALL_OF_FAIL


@pytest.mark.parametrize("limit", [0, 100, 5000, 100_000])
def test_a_file_size_limit(job, limit):
    job("fail", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "File too large" in job.warnings
    assert bool(job.counts()) == (limit >= 5000)


def test_few_descriptors(job):
    job("fail", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8)))
    assert job.counts() == ALL_OF_FAIL


@pytest.mark.parametrize(
    "nonsense",
    ["", "%s%n%999999d", "\x1b[2J\n\udcff", "/dev/null", "x" * 100_000, "a/" * 3000],
    ids=["empty", "format", "control", "device", "long", "deep"],
)
def test_nonsense_in_every_variable(job, nonsense):
    job("fail", env={f"CUDNNWATCH_{name}": nonsense for name in ("DIR", "DRIVER", "RUN")})
    [trace] = job.folder.rglob("*.jsonl")
    assert job.counts(trace.parent) == ALL_OF_FAIL
    assert "\x1b" not in job.warnings


def test_a_link_in_place_of_the_private_folder_is_not_followed(job):
    (job.folder / "victim").mkdir(mode=0o700)
    job.fallback.symlink_to("victim")
    job("fail", env={"CUDNNWATCH_DIR": "/dev/null/traces"})
    assert "no trace" in job.warnings
    assert list((job.folder / "victim").iterdir()) == []


def test_a_link_in_place_of_the_trace_is_not_followed(job):
    victim = job.folder / "victim"
    victim.write_text("")
    job("plant_link", victim)
    assert "the trace will be incomplete" in job.warnings
    assert victim.read_text() == ""


def test_a_stderr_that_nobody_reads_sends_no_signal(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    variables = environment(shim_settings(tmp_path))
    status = subprocess.call([BUILD / "harm/job", "fail_once"], env=variables, stderr=writer)
    os.close(writer)
    assert (status, len(records(tmp_path, "failure"))) == (1, 1)


@pytest.mark.unsanitized
@pytest.mark.parametrize("other", ["jemalloc", "dlsym hook"])
@pytest.mark.parametrize("first", [True, False])
def test_another_preload(job, other, first):
    hook = BUILD / "loader/other_preload.so"
    library = ctypes.util.find_library("jemalloc") if other == "jemalloc" else hook
    assert library, "install libjemalloc2"
    job("fail", preloads=(library, SHIM) if first else (SHIM, library))
    assert job.counts() == ALL_OF_FAIL


@pytest.mark.unsanitized
def test_each_allocation_failing_in_turn(job):
    count_file = job.folder / "count"

    def run(number):
        variables = {"FAIL_ALLOCATION": number, "ALLOCATION_COUNT": count_file}
        variables["CUDNNWATCH_DIR"] = folder = job.folder / str(number)
        job("fail", env=variables, preloads=(SHIM, BUILD / "harm/failing_malloc.so"))
        assert job.counts(folder) == ALL_OF_FAIL, number
        return int(count_file.read_text())

    allocations = run(0)
    assert allocations >= 3
    for number in range(1, allocations + 1):
        run(number)
    assert report(job.folder / "1")["failures"]
