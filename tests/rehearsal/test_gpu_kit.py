"""The GPU kit, unpacked outside the checkout and run on the simulated device."""

import os
import re
import signal
import subprocess
import sys
import tarfile

import pytest

import harness
import needs
from attach.watching import as_user, family_of
from frameworks.scenario import CURRENT
from run.waiting import until, until_ended
from sim import device

ARCHIVE = harness.BUILD / "dist/gpu-kit.tar.gz"
# Simulated kernels do nothing, so those that should fault or hang are told to.
FAULTS = (
    "kernel=*wild_*:sticky=700",
    "kernel=*nll_loss_forward*Idd*:sticky=710",
    "kernel=triton_*embedding*:sticky=710",
    "kernel=*embedding_backward_feature_kernelId*:sticky=700",
    "kernel=*vectorized_gather_kernelILi16Ei*:sticky=710",
    "kernel=endless:block=spin",
)
# The simulator prints the label's assertion, unless a job is given another.
ASSERTIONS = {
    "compiled": "k.py:30: unknown: block: [0,0,0], thread: [0,0,0] "
    "Assertion `index out of bounds: 0 <= tmp4 < 1000` failed.",
    "id_outside_table": "IndexKernelUtils.cu:16: vectorized_gather_kernel: block: [32,0,0], "
    "thread: [0,0,0] Assertion `ind >=0 && ind < ind_dim_size` failed.",
}
CHOOSE_ASSERTION = f"""import os, sys
for job, text in {ASSERTIONS}.items():
    if job in sys.orig_argv:
        os.environ["SIM_ASSERTION"] = text
"""
NEED_TWO_GPUS = {"two_ranks", "late_rank", "another_call"}
# Only memory_during_capture ends two captures.
PLANTED_HANG = "cuStreamEndCapture:block=sleep:when=2"


class Kit:
    def __init__(self, folder):
        folder.chmod(0o777)
        self.home, self.results = folder, folder / "the results"
        subprocess.run(["tar", "-C", folder, "-xzf", ARCHIVE], check=True)
        self.program = (folder / "gpu-kit").rename(folder / "a user's kit") / "run"
        (folder / "shared").mkdir()
        (folder / "shared").chmod(0o777)
        (folder / "sitecustomize.py").write_text(CHOOSE_ASSERTION)

    def settings(self, *faults, **machine):
        simulated = device.environment(
            *faults, frameworks=True, shared=self.home / "shared", nccl_folder=self.home, **machine
        )
        return simulated | {
            "PYTHON": device.python(CURRENT),
            "HOME": "/nowhere",
            "PYTHONPATH": self.home,
        }

    def run(self, *parts, env, prefix=()):
        words = [*prefix, self.program, "--slow", 3, "--rounds", 1, self.results, *parts]
        return harness.execute(words, env, timeout=1500, cwd=self.home)

    def start(self, *parts, env):
        words = [self.program, self.results, *parts]
        return subprocess.Popen(words, env=harness.environment(env), stdout=subprocess.DEVNULL)

    @property
    def summary(self):
        return (self.results / "summary.txt").read_text()

    @property
    def rows(self):
        """Each case's status and detail."""
        rows = re.findall(r"^(not run|\w+) +(\w+)(?: +\d+ s  (.*))?$", self.summary, re.MULTILINE)
        return {name: (status, detail) for status, name, detail in rows}

    def with_status(self, wanted):
        return {name for name, (status, _) in self.rows.items() if status == wanted}

    def archived(self):
        assert sorted(os.listdir(self.results)) == ["results.tar.gz", "summary.txt"]
        assert (self.results / "results.tar.gz").stat().st_size < 15 << 20
        with tarfile.open(self.results / "results.tar.gz") as archive:
            return archive.getnames()


@pytest.fixture
def kit(tmp_path):
    return Kit(tmp_path)


def test_the_archive_is_small():
    assert ARCHIVE.stat().st_size < 30 << 20


def test_every_part_with_no_root_and_no_network_and_one_hang(kit):
    prefix = [*needs.privileged("unshare", "--net"), *as_user()]
    result = kit.run(env=kit.settings(*FAULTS, PLANTED_HANG), prefix=prefix)
    assert result.returncode == 1, result.stderr
    assert kit.with_status("TIMEOUT") == {"memory_during_capture"}, kit.summary
    # Simulated kernels take no time that could hide the shim's.
    assert kit.with_status("FAIL") <= {"resnet50"} and "ms step" in kit.rows["resnet50"][1]
    assert not kit.with_status("partly"), kit.summary
    # Two are not installed beside PyTorch, and the rest need NVIDIA's private tables.
    absent = {"jax", "cupy", "profiler", "nvcc"}
    absent |= {f"{name}_failing" for name in absent}
    absent |= {"nvcc_leak", "cupy_leak", "cupy_pool", "jax_leak"}
    assert kit.with_status("skipped") == absent | NEED_TWO_GPUS
    assert not kit.with_status("not run") | kit.with_status("LATE"), kit.summary
    assert re.match(
        r"cudnnCreate: CUDNN_STATUS_INTERNAL_ERROR, from cuMemAlloc.*GPU 0: pid \d+",
        kit.rows["full_card"][1],
    )
    assert kit.rows["late_rival"][1].startswith("oom.other-process (")
    assert "line not settled" in kit.rows["guilty_graph"][1]
    assert "saved as stall." in kit.rows["stall"][1]
    names = kit.archived()
    assert any(re.fullmatch(r"results/full_card/traces/.*\.jsonl", name) for name in names)
    assert "results/memory_during_capture/memory_during_capture.err" in names

    script = harness.ROOT / "tests/gpu/kit/rejudge.py"
    again = harness.execute([sys.executable, "-B", script, harness.ANALYZER, kit.results])
    assert again.returncode == 0 and re.search(r"^ok +full_card", again.stdout, re.MULTILINE)


def test_the_cases_that_need_two_gpus(kit):
    result = kit.run(*NEED_TWO_GPUS, env=kit.settings(gpus=[device.RTX_2080_TI] * 2))
    assert result.returncode == 0 and kit.with_status("ok") == set(kit.rows), kit.summary


def test_the_headline_case_fails_unless_cudnn_does(kit):
    """Here the filler gets nothing, so cuDNN works."""
    refused = hook(kit, "fill_card", "os.environ['FILLER'] = '1'")
    result = kit.run("full_card", env=kit.settings("cuMemAlloc:error=2:while=FILLER") | refused)
    assert result.returncode == 1
    assert kit.rows["full_card"] == ("FAIL", "the job did not fail, so it shows nothing")


def test_a_card_that_someone_else_uses_is_not_filled(kit):
    env = kit.settings(others=[(0, 20417, "1G")])
    assert kit.run("full_card", env=env).returncode == 0
    assert kit.rows["full_card"][0] == "skipped"


def hook(kit, script, statement):
    """Settings that make the job of that name start with the statement."""
    text = f"import os, sys\nif '{script}.py' in str(sys.orig_argv):\n    {statement}\n"
    (kit.home / "sitecustomize.py").write_text(text)
    return {"PYTHONPATH": kit.home}


def test_the_smoke_test_names_the_layer_at_fault(kit):
    """The job dies wherever the shim hands it a wrapper for one of the driver's functions."""
    statement = (
        "import ctypes; address = ctypes.cast(ctypes.CDLL('libcuda.so.1').cuInit, ctypes.c_void_p);"
        "info = (ctypes.c_char_p * 4)(); ctypes.CDLL(None).dladdr(address, info);"
        "b'libcudnnwatch' in info[0] and os.abort()"
    )
    result = kit.run("smoke", "healthy", env=kit.settings() | hook(kit, "train", statement))
    status, detail = kit.rows["preload"]
    assert (result.returncode, status) == (1, "FAIL")
    assert "At fault is the layer that CUDNNWATCH_DRIVER=0 switches off" in detail
    assert kit.rows["healthy"][0] == "ok", "the rest go on without that layer"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_loses_one_case_and_leaves_no_process(kit, number):
    stuck = kit.home / "stuck"
    env = kit.settings(f"{PLANTED_HANG}:touch={stuck}") | {"TMPDIR": kit.home}
    process = kit.start("memory_without_context", "memory_during_capture", "driver_log", env=env)
    until(stuck.exists, 120)
    family = family_of(process.pid)
    process.send_signal(number)
    process.wait(60)
    until_ended(family)
    statuses = [status for status, _ in kit.rows.values()]
    assert statuses == ["ok", "ok", "running" if number == signal.SIGKILL else "FAIL", "not run"]
    assert "results/memory_without_context/memory_without_context.out" in kit.archived()


def test_output_past_the_limit_is_left_out_and_named(kit):
    noisy = hook(
        kit, "questions", "'driver_log' in sys.orig_argv and os.write(2, os.urandom(20 << 20))"
    )
    assert kit.run("driver_log", env=kit.settings(*FAULTS) | noisy).returncode == 0
    assert "results/driver_log/driver_log.out" in kit.archived()
    assert "Too large for the archive: driver_log/driver_log.err" in kit.summary


@pytest.mark.parametrize("lack", ["gpu", "pytorch", "python"])
def test_with_no_gpu_it_says_so_and_fails(kit, lack):
    python = {"gpu": device.python(CURRENT), "pytorch": sys.executable, "python": "/nowhere"}
    result = harness.execute(
        [kit.program, kit.results], {"PYTHON": python[lack], "CUDA_VISIBLE_DEVICES": ""}
    )
    assert result.returncode == 1
    assert "no GPU" in result.stdout + result.stderr and "no GPU" in kit.summary
    assert kit.archived()
