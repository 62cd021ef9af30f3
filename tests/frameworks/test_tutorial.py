"""The README and the tutorial show what PyTorch and cudnnwatch really print."""

import re

import pytest

import harness
from frameworks.scenario import CURRENT, JOBS, TIMEOUT
from sim import device

JOB = JOBS / "tutorial/train.py"
FAULTS = "kernel=*nll_loss_forward*:sticky=710", "cudnnBackendExecute:settle:when=2+"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / JOB.name).write_text(JOB.read_text())
    settings = device.environment(*FAULTS, frameworks=True) | {"CUDNNWATCH_DIR": folder / "traces"}
    command = "run", "--", device.python(CURRENT), JOB.name
    result = harness.cudnnwatch(*command, env=settings, cwd=folder, timeout=TIMEOUT)
    return result.stderr.replace(f"{folder}/", "")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_each_line_of_output_is_real(printed, page):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (harness.ROOT / page).read_text())
    shown = [line for language, text in blocks if not language for line in text.splitlines()]
    assert shown and [line for line in shown if line not in printed] == []


def test_the_tutorial_shows_the_job():
    assert JOB.read_text() in (harness.ROOT / "docs/tutorial.md").read_text()
