"""A log is a sequence of runs, and the verdict is about the last one's ending."""

import json

import pytest

from harness import cudnnwatch
from rules.job_output import SLURM, TIME_LIMIT, torchrun, traceback
from rules.logs import ILLEGAL_ACCESS, assertion, judge, read, xid

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
BANNER = (
    "W0310 10:00:00.1 99 torch/distributed/run.py:757] Setting OMP_NUM_THREADS environment "
    "variable for each process to be 1 in default"
)
OPENING = "Loading the configuration from configs/base.yaml"
REQUEUE = SLURM.format("JOB 4101", " DUE TO JOB REQUEUE")
FINISH = "Training complete."


def steps(count):
    return "\n".join(f"step {step} loss=1.{step}" for step in range(count))


def gist(*lines):
    result = read(*lines)
    verdict, several = result["verdict"], any(" runs, " in note for note in result["notes"])
    return verdict["finding"], several


RUNS = {
    "a launcher starts again": (
        [BANNER, traceback(OOM), torchrun(0, {0: 1}), BANNER, traceback("KeyError: 'lr'")],
        ("none.host-error", True),
    ),
    "a launcher with no banner sums up again": (
        [traceback(OOM, rank=1), torchrun(1, {0: -15, 1: 1}), torchrun(0, {0: -9, 1: -15})],
        ("none.killed", True),
    ),
    "its ranks fail in another way": (
        [traceback(ECC, rank=1), torchrun(1, {1: 1}), traceback(OOM, rank=0), torchrun(0, {0: 1})],
        ("oom.gpu-full", True),
    ),
    "a summary that is printed twice is one run's": (
        [traceback(OOM, rank=1), torchrun(1, {1: 1}), torchrun(1, {1: 1})],
        ("oom.gpu-full", False),
    ),
    "the first line comes again": (
        [OPENING, traceback(OOM), OPENING, steps(3)],
        ("none.no-failure", True),
    ),
    "the same failure in a later run": (
        [OPENING, traceback("KeyError: 'lr'"), OPENING, traceback(OOM)],
        ("oom.gpu-full", True),
    ),
    "a requeue after a hardware fault": (
        [steps(50), xid(48), traceback(ECC), REQUEUE, steps(50), FINISH],
        ("none.no-failure", True),
    ),
    "an assertion explains nothing in the next run": (
        [OPENING, assertion("t >= 0 && t < n_classes"), traceback(ILLEGAL_ACCESS), OPENING]
        + [traceback("RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR")],
        ("unknown.undecided", True),
    ),
    "a killed run leaves no ending": (
        [BANNER, steps(5), BANNER, steps(5), TIME_LIMIT],
        ("none.time-limit", True),
    ),
    "a missing module, and then steps": (
        [traceback("ModuleNotFoundError: No module named 'yaml'"), steps(50)],
        ("none.no-failure", True),
    ),
    "a caught failure": ([steps(5), traceback(OOM), steps(50)], ("none.no-failure", False)),
    "a caught failure, and the time limit": (
        [traceback(OOM), steps(50), TIME_LIMIT],
        ("none.time-limit", False),
    ),
    # Each of these is one run.
    "buffered steps follow the traceback": (
        [steps(50), traceback(OOM), steps(30)],
        ("oom.gpu-full", False),
    ),
    "buffered steps come before the launcher's word": (
        [steps(50), traceback(OOM, rank=1), steps(90), torchrun(1, {1: 1})],
        ("oom.gpu-full", False),
    ),
    "stdout is put after stderr": (
        [traceback(OOM), torchrun(0, {0: 1}), steps(90)],
        ("oom.gpu-full", False),
    ),
    "a late rank prints its first line": (
        [OPENING, OPENING, traceback(OOM), OPENING, torchrun(0, {0: 1})],
        ("oom.gpu-full", False),
    ),
    "a late host starts": (
        [BANNER, traceback(OOM), torchrun(0, {0: 1}), BANNER, torchrun(0, {0: -6})],
        ("oom.gpu-full", False),
    ),
    "another rank raises something else": (
        [traceback(OOM), traceback("KeyError: 'lr'"), torchrun(1, {0: 1, 1: 1})],
        ("oom.gpu-full", False),
    ),
    "the script that started it raises": (
        [traceback(OOM), traceback("RuntimeError: stage 2 failed with exit code 1")],
        ("oom.gpu-full", False),
    ),
    "the start is pasted below the error": (
        [OPENING, traceback(OOM), OPENING, "batch size 64"],
        ("oom.gpu-full", False),
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_which_run_decides(name):
    lines, expected = RUNS[name]
    assert gist(*lines) == expected


def test_a_job_that_went_on_is_not_told_to_drain_its_node():
    assert judge(steps(50), traceback(ECC))["action"] == "drain-node"
    for after in ([REQUEUE, steps(50)], [steps(50)], [steps(50), traceback(OOM)]):
        assert judge(steps(50), xid(48), traceback(ECC), *after)["action"] != "drain-node"


def test_a_guess_at_the_order_is_not_sure():
    second = judge(traceback(OOM), traceback("FileNotFoundError: out/model.pt"))
    assert (second["cause"], second["confidence"]) == ("none", "possible")
    only_after = judge(traceback(OOM), steps(90))
    assert (only_after["cause"], only_after["confidence"]) == ("oom", "possible")


@pytest.fixture
def three_runs(tmp_path):
    runs = [[traceback(OOM, 11)], [traceback("KeyError: 'lr'", 22)], [steps(3), FINISH]]
    log = tmp_path / "nohup.out"
    log.write_text("".join("\n".join([OPENING, *run]) + "\n" for run in runs))
    return log


def test_list_shows_each_runs_lines_and_ending(three_runs):
    rows = [
        row.split(None, 3) for row in cudnnwatch("report", "--list", three_runs).stdout.splitlines()
    ]
    assert rows[1:] == [
        ["1", "15-19", "-", FINISH],
        ["2", "8-14", "-", "KeyError: 'lr'"],
        ["3", "1-7", "yes", OOM],
    ]


@pytest.mark.parametrize(
    ("run", "cause", "line"), [(1, "none", None), (2, "none", 22), (3, "oom", 11)]
)
def test_run_chooses_one(three_runs, run, cause, line):
    for source, text in ((three_runs, None), ("-", three_runs.read_text())):
        result = cudnnwatch("report", "--json", "--run", run, source, input=text)
        verdict = json.loads(result.stdout)["verdict"]
        assert (verdict["cause"], verdict["where"] and verdict["where"]["line"]) == (cause, line)
        assert result.returncode == (cause != "none")


@pytest.mark.parametrize("run", ["0", "4", "name", "9" * 30])
def test_a_run_that_is_not_there_is_refused(three_runs, run):
    result = cudnnwatch("report", "--run", run, three_runs)
    assert result.returncode == 2 and "--list" in result.stderr


def test_the_machine_is_known_to_every_run():
    verdict = judge(
        *[OPENING, "GPU 0: GeForce RTX 3090", "torch==1.7.0+cu101", traceback("KeyError: 'lr'")],
        *[OPENING, traceback("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")],
    )
    assert verdict["cause"] == "arch-mismatch"


def test_of_very_many_runs_the_latest_are_listed(tmp_path):
    log = tmp_path / "sweep.log"
    log.write_text("".join(f"{BANNER}\n{traceback(OOM, line)}\n" for line in range(1, 6001)))
    assert cudnnwatch("report", "--list", log).stdout.splitlines()[-1].startswith("and 5000 ")
    for run, line in ((1, 6000), (1000, 5001)):
        result = json.loads(cudnnwatch("report", "--json", "--run", run, log).stdout)
        assert result["verdict"]["where"]["line"] == line


@pytest.mark.parametrize(
    "line",
    [
        'config: {"retry_on": ["NCCL timeout", "CUDA error: out of memory"], "lr": 0.0003}',
        "RETRY_PATTERN='CUDA error: uncorrectable ECC error'",
        '+ grep -q "CUDA out of memory" train.log',
        "tests/test_retry.py::test_is_oom[CUDA out of memory. Tried to allocate 2 GiB] PASSED",
        "HEAD is now at 3f2a9c1 Handle CUDA error: device-side assert triggered in the loader",
        "3f2a9c1 Stop the CUDA out of memory errors in evaluation",
        "Last commit message: CUDNN_STATUS_INTERNAL_ERROR with large batches",
        "Lowering the batch size to avoid CUDA out of memory",
    ],
)
def test_an_errors_words_in_a_setting_a_test_or_a_title_are_no_failure(line):
    result = read(line)
    assert (result["verdict"]["cause"], result["failures"]) == ("none", [])


@pytest.mark.parametrize(
    "line",
    [
        '{"level": "error", "message": "CUDA out of memory. Tried to allocate 2.00 GiB"}',
        'errors: ["CUDA out of memory. Tried to allocate 2.00 GiB"]',
        "FAILED tests/test_a.py::test_fit[big] - torch.OutOfMemoryError: CUDA out of memory.",
        "3f2a9c1b0d4e:71:90 [0] include/alloc.h:10 NCCL WARN Cuda failure 'out of memory'",
    ],
)
def test_the_same_words_in_a_report_of_an_error_are_one(line):
    assert judge(line)["cause"] == "oom"
