"""Programs that the shim was not made for, and what it and `run` say to them."""

import os
import subprocess
from pathlib import Path

import pytest

import needs
from harness import BUILD, SHIM, cudnnwatch, execute, records, report, watch


@pytest.mark.unsanitized
def test_a_fiber_of_8_kib(job):
    result = job("fiber", env={"LD_BIND_NOW": 1})
    assert result.returncode == 1 and "statuses[i]: 2" in result.stdout
    assert job.counts() == {"cudnnConvolutionForward": 1, "cudaMalloc": 3}
    for failure in records(job.traces, "failure"):
        assert "work_on_fiber" in [frame["symbol"] for frame in failure["backtrace"]]


@pytest.mark.unsanitized
def test_a_musl_program_runs_as_without_the_shim(tmp_path):
    helper, source = tmp_path / "helper", Path(__file__).with_name("musl_helper.c")
    subprocess.run([needs.program("musl-gcc"), "-o", helper, source], check=True)
    plain, watched = execute([helper]), watch([helper], tmp_path / "traces")
    assert plain.stdout.startswith("1 1\n") and plain.returncode == 0
    assert (watched.returncode, watched.stdout, watched.stderr) == (0, plain.stdout, "")


@pytest.mark.parametrize(
    "line",
    [
        f"Error relocating {SHIM}: backtrace: symbol not found",
        "Error loading shared library ld-linux-aarch64.so.1: No such file or directory "
        f"(needed by {SHIM})",
    ],
)
def test_a_loader_that_refuses_the_shim_is_named(tmp_path, line):
    result = cudnnwatch("run", "--", "sh", "-c", 'echo "$0" >&2; exit 127', line, cwd=tmp_path)
    assert "could not start under cudnnwatch's preload" in result.stderr
    verdict = report(tmp_path)["verdict"]
    assert verdict["cause"] == "none"
    assert ["musl" in step and "env -u LD_PRELOAD" in step for step in verdict["advice"]] == [True]


def test_a_preload_that_is_missing_is_not_cudnn():
    log = f"ERROR: ld.so: object '{SHIM}' from LD_PRELOAD cannot be preloaded "
    log += "(cannot open shared object file): ignored.\n"
    assert report("-", input=log)["verdict"]["cause"] == "none"


@pytest.mark.parametrize(
    ("machine", "said"),
    [
        ({"SIM_GPUS": ""}, ""),
        ({"SIM_DRIVER_CUDA": 11000}, ""),
        ({"SIM_FAULTS": "cuInit:error=803"}, "cudnnwatch: CUDA would not start. If the job needed"),
    ],
)
def test_a_job_that_only_asked_for_a_gpu_is_not_told_that_a_call_failed(job, machine, said):
    assert job("only_ask", env=machine).returncode == 1
    assert job.counts()["cudaGetDeviceCount"] == 1
    assert job.warnings[: len(said) or None] == said


@pytest.mark.parametrize(
    "name",
    ["bob's runs", '$(touch x) `y` "z" \\ *', "~a;b|c#!", "née", "tab\there\udcff\x1b%s", "end\n"],
)
@pytest.mark.parametrize("way", ["shim", "rank", "run"])
def test_the_suggested_command_runs_whatever_the_path_holds(tmp_path, name, way):
    words, folder = [BUILD / "harm/job", "fail_once"], tmp_path / name
    if way == "run":
        result = cudnnwatch("run", "--dir", folder, "--", *words)
    else:
        result = watch(words, folder, {"RANK": 0, "WORLD_SIZE": 1} if way == "rank" else {})
    command = "cudnnwatch report" + result.stderr.rpartition(": cudnnwatch report")[2]
    again = execute(["sh", "-c", command], {"PATH": f"{BUILD}:{os.defpath}"}, cwd=tmp_path)
    assert again.stdout.startswith("BAD INDEX"), (command, again.stderr)
    assert [path.name for path in tmp_path.iterdir()] == [name]
