"""`clean` removes what it is asked to, and nothing else."""

import json
import os
import subprocess
import sys
import time

import pytest

import needs
from harness import ANALYZER, cudnnwatch, environment, shim_settings, watch
from run.jobs import CUDA
from run.waiting import until
from sim import device

DAY = 24 * 60 * 60
KILLED = "os.kill(os.getpid(), 9)"


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir()

    def names(self):
        return set(os.listdir(self.path))

    def age(self, names, days):
        for name in names:
            os.utime(self.path / name, (time.time() - days * DAY,) * 2, follow_symlinks=False)
        return names

    def job(self, script="", days=100, bare=False, options=()):
        """Runs one, and gives the names of its files."""
        before, words = self.names(), [sys.executable, "-c", CUDA + script]
        if bare:
            watch(words, self.path, device.environment())
        else:
            cudnnwatch("run", "--dir", self.path, *options, "--", *words, env=device.environment())
        return self.age(self.names() - before, days)

    def clean(self, *options):
        result = cudnnwatch("clean", *options, self.path)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def edit(self, names, suffix, **fields):
        [path] = [self.path / name for name in names if name.endswith(suffix)]
        first, _, rest = path.read_text().partition("\n")
        path.write_text(json.dumps(json.loads(first) | fields) + "\n" + rest)
        self.age(names, 100)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "traces")


def test_by_age(folder):
    old = folder.job(days=40) | folder.job(days=40, bare=True)
    recent, new = folder.job(days=8), folder.job(days=1)
    assert len(old) == 3 and "removed 2 of 4 runs" in folder.clean()
    assert folder.names() == recent | new
    folder.clean("--older-than", "1w")
    assert folder.names() == new


def test_by_size_the_oldest_go_first(folder):
    runs = [folder.job(days=days) for days in (2, 4, 1, 3)]
    kept = runs[0] | runs[2]
    size = sum((folder.path / name).stat().st_blocks * 512 for name in kept)
    folder.clean("--max-size", f"{size / 1024}K")
    assert folder.names() == kept


def test_a_dry_run_lists_and_removes_nothing(folder):
    names = folder.job()
    listed, total = folder.clean("--dry-run").splitlines()
    assert "healthy" in listed and "python" in listed and "would remove 1 of 1 run " in total
    assert folder.names() == names


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("script", ["sys.exit('own error')", "sys.exit(allocate(1 << 40))", KILLED])
def test_a_failed_run_stays_unless_asked_for(folder, script, bare):
    names = folder.job(script, bare=bare)
    assert "1 failed (--failed removes them)" in folder.clean("--max-size", "0")
    assert folder.names() == names
    folder.clean("--failed")
    assert folder.names() == set()


@pytest.mark.parametrize("bare", [False, True])
def test_recovered_failures_and_workers_with_no_ending_are_healthy(folder, bare):
    script = "allocate(1 << 40); cuda.cudaLaunchKernel(1, 1, 1, 1, 1, None, 0, None)\n"
    folder.job(script + "os.fork() or (allocate(1), os._exit(0)); os.wait()", bare=bare)
    folder.clean()
    assert folder.names() == set()


def test_a_stalls_diagnosis_goes_with_its_run(folder):
    names = folder.job(
        "import time; time.sleep(600)", 0, options=["--stall", 0.3, "--kill-on-stall"]
    )
    assert any(name.startswith("stall-") for name in names)
    folder.clean("--older-than", "0", "--failed")
    assert folder.names() == set()


@pytest.mark.parametrize("script", [CUDA, ""], ids=["traced", "yet-to-call-cuda"])
@pytest.mark.parametrize("bare", [False, True])
def test_a_live_job_is_never_touched(folder, script, bare):
    finished_child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CUDA!r}])\n"
    words = [
        sys.executable,
        "-c",
        script + finished_child * (bool(script) or not bare) + "input('\\n')",
    ]
    prefix = [] if bare else [ANALYZER, "run", "--"]
    env = environment(device.environment() | shim_settings(folder.path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*prefix, *words], env=env, **pipes) as job:
        job.stdout.readline()
        until(lambda: bare or any(name.endswith(".run.json") for name in folder.names()))
        names = {name for name in folder.names() if not name.startswith(".")}
        folder.clean("--older-than", "0", "--failed")
        assert folder.names() >= names
        job.communicate(b"\n")


def test_a_job_that_may_live_on_another_host_stays(folder):
    elsewhere = {"host": "gpu99", "boot_id": "another"}
    unended, ended = folder.job(KILLED, bare=True), folder.job(bare=True)
    for names in unended, ended:
        folder.edit(names, ".jsonl", **elsewhere)
    assert "1 not known to have ended" in folder.clean("--failed")
    assert folder.names() == unended


def test_files_that_are_not_ours_stay(folder, tmp_path):
    [trace] = folder.job(bare=True)
    (tmp_path / "target").write_bytes(text := (folder.path / trace).read_bytes())
    strangers = {
        "keep-this.jsonl": text,
        "host.1.1700000000000000.jsonl": b'{"loss": 0.25}\n',
        "sweep.run.json": b'{"type": "run"}',
        "train.stderr": b"mine",
        "notes.inflight": b"mine",
        "stall-host-1-1.txt": b"mine",
    }
    for name, content in strangers.items():
        (folder.path / name).write_bytes(content)
    link = trace.replace(".", "-link.", 1)
    (folder.path / link).symlink_to(tmp_path / "target")
    (folder.path / "inner").mkdir()
    (folder.path / "inner" / trace).write_bytes(text)
    folder.clean("--older-than", "0", "--failed")
    assert folder.names() == {*strangers, link, "inner"}
    assert (folder.path / "inner" / trace).exists() and (tmp_path / "target").exists()


def test_another_users_files_stay(folder):
    needs.require(os.geteuid() == 0, "root, to give files away")
    for name in (names := folder.job()):
        os.chown(folder.path / name, 12345, 12345)
    folder.clean("--failed")
    assert folder.names() == names


@pytest.mark.parametrize(
    "words",
    [["--older-than", "7"], ["--older-than", "-1d"], ["--max-size", "big"], ["--all"], ["nowhere"]],
)
def test_bad_usage_removes_nothing(folder, words):
    names = folder.job()
    result = cudnnwatch("clean", *words, env={"CUDNNWATCH_DIR": folder.path}, cwd=folder.path)
    assert result.returncode == 2 and words[-1] in result.stderr
    assert folder.names() == names
