"""Logs of today's jobs, where rank, line, figures and advice must be right as well as the cause."""

import pytest

from cases.score import HERE, grade, load_cases
from harness import report

FOLDER = HERE / "recent"
CASES = load_cases(FOLDER)

# The driver refused to pin host memory, in the words that it has for a full GPU.
MISLEADING = {"pin-memory-map-count.log"}

MISSED = {
    # The wanted words are only in the report's quotation, which the scorer leaves out.
    "deepspeed-argparse.log",
    "inductor-ptxas-sm120.log",
    "raw-bad-argument.log",
    "vllm-unwritable-triton-cache.log",
    # The unwanted words are in the Skip row, which advises against them.
    "tf-libdevice.log",
    # These get `unknown` or `possible`.
    "jax-cudnn-handle.log",
    "llama-server-launch-failure-sanitizer.log",
    "triton-shared-memory-on-turing.log",
    "wsl-nccl-shm-oom.log",
    "xformers-head-dim-512.log",
    # These get no rank, or no line.
    "torchrun-rank0-sigkill-on-save.log",
    "windows-input0-assert.log",
}


def test_every_log_has_one_row():
    logs = sorted(log.name for log in (FOLDER / "logs").iterdir())
    assert sorted(case["file"] for case in CASES) == logs


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case):
    result, why = grade(case, FOLDER)
    assert (result == "misleading") == (case["file"] in MISLEADING), why
    assert (result == "missed") == (case["file"] in MISSED), why


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["cause"] != "none"], ids=lambda case: case["file"]
)
def test_a_retry_that_fails_alike_has_the_same_cause(case, tmp_path):
    log, twice = FOLDER / "logs" / case["file"], tmp_path / "twice.log"
    twice.write_bytes((log.read_bytes() + b"\n") * 2)
    assert report(twice)["verdict"]["cause"] == report(log)["verdict"]["cause"]
