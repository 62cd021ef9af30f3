"""Memory by line in programs with no framework, from their own calls to CUDA."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import harness
from attach.watching import QUICK, Job, attach
from sim import device

MIB = 1 << 20
PROGRAM = harness.BUILD / "shim-jobs" / "plain-program"
SOURCE = Path(__file__).with_name("plain_program.c")


def line_of(text):
    [number] = [n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line]
    return number


def judged(folder, *command):
    env, traces = device.environment(), folder / "traces"
    harness.assert_unharmed(harness.watch(command, traces, env), harness.execute(command, env))
    return harness.report(traces)["verdict"], harness.cudnnwatch("report", traces).stdout


def stripped(folder, option):
    copy = shutil.copy(PROGRAM, folder / "solver")
    assert harness.execute(["strip", option, copy]).returncode == 0
    return copy


@pytest.mark.parametrize(
    ("way", "call"),
    [
        ("whole", "cudaMalloc("),
        ("driver", "cuMemAlloc_v2("),
        ("pool", "cudaMallocAsync("),
        ("mapped", "cuMemCreate("),
    ],
)
def test_a_leak_is_named_by_the_helpers_caller(tmp_path, way, call):
    verdict, text = judged(tmp_path, PROGRAM, way, "leak")
    assert verdict["finding"] == "oom.leak"
    assert verdict["where"]["line"] == line_of(call)
    assert f"(called from plain_program.c:{line_of('*snapshot =')})" in verdict["detail"]
    rows = [(row["bytes"] // MIB, row["growing"]) for row in verdict["memory_by_line"]]
    assert rows == [(132 * 64, True), (2048, False), (512, False)]
    assert verdict["memory_by_line"][0]["python"] == []
    assert "a pool of its own" in text and "batch" not in text
    assert "only where it ran out" not in text, "it ran out at the same line"


def test_without_debug_information_the_functions_are_named(tmp_path):
    verdict, text = judged(tmp_path, stripped(tmp_path, "--strip-debug"), "whole", "leak")
    assert re.search(r"what take \(called from advance at solver\+0x\w+\)", verdict["detail"])
    assert re.search(r"2.0 GiB +take \(from main at solver\+0x", text)


def test_a_stripped_programs_offsets_lead_to_the_line(tmp_path):
    verdict, _ = judged(tmp_path, stripped(tmp_path, "--strip-all"), "whole", "leak")
    offset = int(re.search(r"called from solver\+(0x\w+)", verdict["detail"])[1], 16)
    found = harness.execute(["addr2line", "-e", PROGRAM, hex(offset - 1)]).stdout
    assert f"plain_program.c:{line_of('*snapshot =')}" in found


def test_a_spike(tmp_path):
    verdict, text = judged(tmp_path, PROGRAM, "whole", "spike")
    assert verdict["finding"] == "oom.spike" and "batch" not in text
    assert re.search(rf"Where .* in take, from \S+:{line_of('*scratch =')} in advance", text)


def test_a_healthy_program_gets_no_finding(tmp_path):
    verdict, _ = judged(tmp_path, PROGRAM, "pool", "healthy")
    assert (verdict["cause"], verdict["memory_by_line"]) == ("none", [])


def test_attach_names_the_line_while_the_program_runs(tmp_path):
    job = Job([PROGRAM, "whole", "wait"], tmp_path, device.environment())
    try:
        text = attach(*QUICK, job.wait_until_ready().pid).stdout
    finally:
        job.close()
    assert re.search(rf"Growing .*plain_program.c:{line_of('*snapshot =')}\).* 64 MiB a step", text)


LEAK_THROUGH_CTYPES = """import ctypes
cuda, memory = ctypes.CDLL("libcudart.so.13"), ctypes.c_void_p()
for step in range(1000):
    assert not cuda.cudaMalloc(ctypes.byref(memory), ctypes.c_size_t(100 << 20))
    assert not cuda.cudaMalloc(ctypes.byref(memory), ctypes.c_size_t(300 << 20))
    cuda.cudaFree(memory)
"""


def test_a_leak_through_ctypes(tmp_path):
    (tmp_path / "job.py").write_text(LEAK_THROUGH_CTYPES)
    verdict, _ = judged(tmp_path, sys.executable, tmp_path / "job.py")
    assert (verdict["finding"], verdict["where"]["line"]) == ("oom.leak", 4)
    assert "job.py:5 is only where it ran out" in verdict["evidence"]
