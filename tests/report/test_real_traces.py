"""Traces of the GPU kit's jobs on an H100, with driver 580. Each job's fault is known."""

import json
import shutil
from pathlib import Path

import pytest

from harness import ROOT, report

H100 = ROOT / "tests" / "fixtures" / "h100"
# The finding, and the line that is settled, as the job's file had it then.
TRUTHS = {
    "bad-label": ("bad-index.label", "faults.py:63"),
    "compile-failing": ("bad-index.compiled", "torch_features.py:27"),
    "core-dump": ("kernel-fault.illegal-access", None),
    "cupy-failing": ("kernel-fault.illegal-access", "use_cupy.py:15"),
    "fault-in-backward": ("kernel-fault.illegal-access", "lines.py:19"),
    "full-card": ("oom.other-process", None),
    "full-card-in-log": ("oom.other-process", None),
    "guilty-graph": ("bad-index.label", None),
    "healthy": ("none.no-failure", None),
    "illegal-address": ("kernel-fault.illegal-access", "driver_api.py:79"),
    "jax-failing": ("oom.too-large", "use_jax.py:19"),
    "late-rival": ("oom.other-process", None),
    "leak": ("oom.leak", None),
    "lost-fault": ("kernel-fault.unspecified", None),
    "nvcc-failing": ("kernel-fault.illegal-access", None),
    "retry": ("none.no-failure", None),
    "shared-gpu": ("bad-index.shared-gpu", None),
    "stall": ("stall.waiting-for-gpu", None),
    "table-limit": ("bad-index.embedding", "lines.py:25"),
    "too-large": ("oom.too-large", "faults.py:57"),
    "wrong-architecture": ("arch-mismatch.no-code", None),
    "wrong-ordinal": ("bad-index.ordinal", "faults.py:72"),
}


def verdict_of(name):
    return report(H100 / name)["verdict"]


@pytest.mark.parametrize("name", sorted(path.name for path in H100.iterdir()))
def test_the_finding_and_the_line(name):
    verdict = verdict_of(name)
    where = verdict["where"]
    settled = f"{Path(where['file']).name}:{where['line']}" if where and where["settled"] else None
    assert (verdict["finding"], settled) == TRUTHS[name]


def test_a_refused_stream_is_the_cause_and_a_small_jobs_set_up_is_no_leak():
    verdict = verdict_of("full-card")
    assert (verdict["call"], verdict["confidence"]) == ("cudnnCreate", "likely")
    assert any("cuStreamCreate: CUDA_ERROR_OUT_OF_MEMORY" in line for line in verdict["evidence"])
    assert not any("grow" in line for line in verdict["evidence"] + verdict["advice"])


@pytest.mark.parametrize(
    "change",
    [
        ('"pid": 7030', '"pid": 7031'),  # another process's
        ('"number": 31', '"number": 45'),  # the driver clearing up
    ],
)
def test_only_its_own_xid_makes_a_crash_a_kernels_fault(tmp_path, change):
    folder = shutil.copytree(H100 / "lost-fault", tmp_path / "traces")
    [path] = folder.glob("*.run.json")
    saved = json.loads(path.read_text())
    xids = json.dumps(saved["machine"]["xids"])
    assert change[0] in xids
    saved["machine"]["xids"] = json.loads(xids.replace(*change))
    path.write_text(json.dumps(saved))
    assert report(folder)["verdict"]["finding"] == "none.crash"
