"""Logs of today's jobs, where rank, line, figures and advice must be right as well as the cause."""

import pytest

from cases.score import HERE, grade, load_cases

FOLDER = HERE / "recent"
CASES = load_cases(FOLDER)

MISSED = {
    # The wanted words are only in the report's quotation, which the scorer leaves out.
    "deepspeed-argparse.log",
    "inductor-ptxas-sm120.log",
    "vllm-unwritable-triton-cache.log",
    # These get `unknown` or `possible`, with the true cause among the first two.
    "llama-server-launch-failure-sanitizer.log",
    "triton-shared-memory-on-turing.log",
    "xformers-head-dim-512.log",
    # The log gives only a local rank.
    "torchrun-rank0-sigkill-on-save.log",
}


def test_every_log_has_one_row():
    logs = sorted(log.name for log in (FOLDER / "logs").iterdir())
    assert sorted(case["file"] for case in CASES) == logs


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case):
    result, why = grade(case, FOLDER)
    assert result != "misleading", why
    assert (result == "missed") == (case["file"] in MISSED), why
