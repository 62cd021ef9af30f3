"""Past 20,000 lines, repeats are read through a remembered layout. That must change no answer."""

import pytest

from rules.job_output import crash, traceback
from rules.logs import judge, read

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
CAUGHT = ("server.py", 10, "handle")


def flood(make):
    return "\n".join(make(number) for number in range(6000))


@pytest.mark.parametrize("rank", [None, 5])
def test_a_traceback_keeps_its_own_numbers(rank):
    def caught(number):
        other = None if rank is None else number % 4
        return traceback(
            f"ValueError: request {number}", 100 + number % 50, rank=other, start=CAUGHT
        )

    result = read(flood(caught), traceback(OOM, 777, rank=rank, start=("server.py", 42, "handle")))
    assert result["verdict"]["rank"] == rank
    assert [frame["line"] for frame in result["failures"][0]["python"]] == [777, 42]


def test_a_line_that_was_quoted_code_counts_where_it_is_none():
    words = "    CUDA error: out of memory"
    quoted = traceback("ValueError: x", start=CAUGHT).replace("    work()", words)
    assert judge(flood(lambda _: quoted))["cause"] == "none"
    assert judge(flood(lambda _: quoted), words)["cause"] == "oom"


def test_a_crash_after_a_flood():
    verdict = judge(
        flood(lambda _: traceback("ValueError: x", start=CAUGHT)), crash("Bus error", 61)
    )
    assert (verdict["finding"], verdict["where"]["line"]) == ("none.crash", 61)


def test_cudnns_log_gives_the_last_calls_shapes():
    def call(batch):
        return (
            "I! CuDNN (v8902) function cudnnConvolutionForward() called:\n"
            "i!     xDesc: type=cudnnTensorDescriptor_t:\n"
            f"i!         dimA: type=int; val=[{batch:04},3,8,8];\n"
            "i! Time: 2025-03-01T12:00:07.366171"
        )

    [failure] = read(
        flood(call),
        flood(call),
        call(7777),
        "E! CuDNN (v8902) function cudnnConvolutionForward() called:",
        "e!         Error: CUDNN_STATUS_BAD_PARAM; Reason: x",
    )["failures"]
    assert failure["tensors"][0]["dims"] == [7777, 3, 8, 8]
