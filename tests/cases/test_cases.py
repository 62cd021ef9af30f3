import re

import pytest

from cases.saved_forms import FORMS
from cases.score import LOGS, grade, load_cases
from harness import report

CASES = load_cases()

MISSED = {
    # Nothing in this log tells it from paddle-cublas-internal-label.log, which had another cause.
    "paddle-cublas-cuda100-bug.log",
    # It says only that ordinal 0 is invalid, and gets bad-index as `possible`.
    "ort-ordinal-zero-old-release.log",
}

# Between them these need every parser.
SAMPLES = [
    "caffe-launch-failure-power",
    "jax-cudnn-85-vs-86",
    "paddle-embedding-id",
    "story-label-out-of-range",
    "story-rnn-2080ti-cuda90",
    "tf15-not-initialized-old-driver",
    "torch-fragmentation",
    "torch-index-execution-failed",
    "torch-plan-failed-warning",
    "torch-tensor-to-numpy",
    "torch-visible-devices",
    "warp-stub-libcuda",
]


def gist(path):
    verdict = report(path)["verdict"]
    line = verdict["where"] and verdict["where"]["line"]
    detail = re.sub(r"^rank \d+ raised", "the job raised", verdict["detail"])  # some forms add one
    # A form that adds a progress bar shows that the job got going.
    confidence = verdict["finding"] != "none.no-failure" and verdict["confidence"]
    return verdict["cause"], confidence, verdict["candidates"], detail, line


def test_every_log_has_one_row():
    assert sorted(case["file"] for case in CASES) == sorted(log.name for log in LOGS.iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case):
    result, why = grade(case)
    assert result != "misleading", why
    assert (result == "missed") == (case["file"] in MISSED), why
    verdict = report(LOGS / case["file"])["verdict"]
    assert case["decidable"] != "no" or verdict["confidence"] != "certain"
    assert verdict["advice"] or verdict["cause"] == "none"


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_saved_form_gives_the_same_verdict(sample, tmp_path):
    log = LOGS / f"{sample}.log"
    expected = gist(log)
    for name, save in FORMS.items():
        (tmp_path / name).write_bytes(save(log.read_text(encoding="utf-8")))
    assert {name: got for name in FORMS if (got := gist(tmp_path / name)) != expected} == {}
