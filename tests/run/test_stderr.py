"""The copy of stderr changes nothing that the user sees."""

import os
import random
import signal
import subprocess

import pytest

from harness import ANALYZER, cudnnwatch, report
from run.waiting import stderr_copy, until

ALTERNATE = "import os\nfor i in range(2000): os.write(1 + i % 2, b'%d\\n' % i)"
IN_ORDER = "".join(f"{i}\n" for i in range(2000))
ASSERTION = (
    "Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], thread: [%d,0,0] "
    "Assertion `t >= 0 && t < n_classes` failed."
)


def test_any_bytes_pass_unchanged(tmp_path):
    noise = random.Random(1).randbytes(3_000_000)
    command = [ANALYZER, "run", "--", "sh", "-c", "cat >&2"]
    assert subprocess.run(command, input=noise, capture_output=True, cwd=tmp_path).stderr == noise


def test_a_progress_bar_is_not_held_back(start):
    process = start("import os; os.write(2, b'\\r 10%'); input()", text=False)
    assert os.read(process.stderr.fileno(), 100) == b"\r 10%"


def test_order_in_a_shared_pipe(start):
    assert start(ALTERNATE, stderr=subprocess.STDOUT).communicate()[0] == IN_ORDER


def test_order_in_a_shared_file(start, tmp_path):
    with open(tmp_path / "log", "w") as log:
        start(ALTERNATE, stdout=log, stderr=log).wait()
    assert (tmp_path / "log").read_text() == IN_ORDER


@pytest.mark.parametrize("piped", [False, True])
def test_the_assertion_survives_the_bound(start, tmp_path, piped):
    process = start(
        f"""import sys
def noise(): sys.stderr.write("step done, loss 0.25\\n" * 200_000)
print("first words", file=sys.stderr)
noise()
for thread in range(5000): print({ASSERTION!r} % thread, file=sys.stderr)
noise()
sys.exit("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")""",
        stderr=subprocess.PIPE if piped else open(tmp_path / "log", "w"),
    )
    process.communicate()
    assert process.returncode == 1
    copy = stderr_copy(tmp_path / "cudnnwatch-logs")
    assert len(copy) <= 256 * 1024
    assert copy.startswith("first words\n") and copy.endswith("EXECUTION_FAILED\n")
    assert [line for line in copy.splitlines() if "Assertion" in line] == [ASSERTION % 0]
    assert report(tmp_path / "cudnnwatch-logs")["verdict"]["cause"] == "bad-index"


def test_an_assertion_is_saved_before_the_job_ends(start, tmp_path):
    process = start(f"import sys; print({ASSERTION % 0!r}, file=sys.stderr); input()")
    until(lambda: list(tmp_path.glob("cudnnwatch-logs/*.stderr")))
    os.killpg(process.pid, signal.SIGKILL)
    assert "n_classes" in stderr_copy(tmp_path / "cudnnwatch-logs")


def test_a_healthy_job_leaves_no_copy(tmp_path):
    cudnnwatch("run", "sh", "-c", "echo 'CUDA error: only a warning' >&2", cwd=tmp_path)
    assert [file.suffixes[-2:] for file in tmp_path.glob("*/*")] == [[".run", ".json"]]


def test_no_stderr_copy(start, tmp_path):
    with open(tmp_path / "log", "w") as log:
        script = "import os, sys; print(os.readlink('/proc/self/fd/2')); sys.exit('failed')"
        output, _ = start(script, "--no-stderr-copy", stderr=log).communicate()
    assert output == f"{tmp_path / 'log'}\n"
    assert not list(tmp_path.glob("*/*.stderr"))


@pytest.mark.parametrize("chatty", [False, True])
def test_a_daemon_neither_holds_run_up_nor_loses_its_stderr(start, tmp_path, chatty):
    script = f"""import os, select
if os.fork() == 0:
    os.close(1)
    while not select.select([0], [], [], 0 if {chatty} else None)[0]:
        os.write(2, b"." * 100)
    os.write(2, b"last words")"""
    with open(tmp_path / "log", "w") as log:
        reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)
    process = start(script, stderr=reader.stdin)
    reader.stdin.close()
    assert process.wait(60) == 0
    assert process.stdout.read() == "", "nothing of ours holds stdout open"
    process.stdin.close()
    reader.wait(60)
    assert (tmp_path / "log").read_bytes().endswith(b"last words")


def test_a_reader_that_leaves_breaks_the_jobs_pipe(start):
    script = "import os, signal; signal.signal(13, signal.SIG_DFL)\nwhile True: os.write(2, b'y')"
    process = start(script)
    process.stderr.close()
    assert process.wait(60) == -signal.SIGPIPE
