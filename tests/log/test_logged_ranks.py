"""Ranks and NCCL, from a log alone."""

import pytest

from rules.job_output import NEWER_WATCHDOG, PEER_CLOSED, SITE, torchrun, traceback
from rules.logs import advice, assertion, judge, read

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
WORLD = "[2024-04-22 23:01:10,101] [INFO] [launch.py:163:main] dist_world_size={}"
NCCL_ERROR = (
    "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error "
    "(run with NCCL_DEBUG=INFO for details), NCCL version 2.20.5\n"
    "ncclSystemError: System call (e.g. socket, malloc) or external library call failed.\n"
    "Last error:\n{}"
)


def head(rank):
    return f"[rank{rank}]:[E705 02:42:53.1 ProcessGroupNCCL.cpp:607]"


def timed_out(rank, sequence=80, operation="ALLREDUCE", size=4, in_group=None):
    return (
        f"{head(rank)} [Rank {rank if in_group is None else in_group}] Watchdog caught collective "
        f"operation timeout: WorkNCCL(SeqNum={sequence}, OpType={operation}, NumelIn={size}, "
        f"NumelOut={size}, Timeout(ms)=600000) ran for 600011 milliseconds before timing out."
    )


def counts(rank, enqueued, completed):
    return (
        f"{head(rank)} [PG ID 0 PG GUID 0(default_pg) Rank {rank}] Received a dump signal due to a "
        f"collective timeout. Last enqueued NCCL work: {enqueued}, last completed NCCL work: "
        f"{completed}."
    )


def fingerprint(rank, operation, shape, sequence=9):
    return (
        f"Rank {rank} is running collective: CollectiveFingerPrint(SequenceNumber={sequence}, "
        f"OpType={operation}, TensorShape=[{shape}], TensorDtypes=Float)"
    )


def all_of(*ranks, **call):
    return [timed_out(rank, **call) for rank in ranks]


def gist(*lines):
    verdict = judge(*lines)
    return verdict["finding"], verdict["confidence"], verdict["rank"]


TIMEOUTS = {
    "one rank is absent": (
        [WORLD.format(4), *all_of(0, 1, 2)],
        ("collective-mismatch.late-rank", "possible", 3),
    ),
    "the ranks' numbers show a gap": (
        all_of(1, 2, 3),
        ("collective-mismatch.late-rank", "possible", 0),
    ),
    "the absent rank gives its counts": (
        [*all_of(0, 2), counts(1, 79, 79)],
        ("collective-mismatch.late-rank", "likely", 1),
    ),
    "one rank is ahead of the rest": (
        [timed_out(2), counts(0, 79, 79), counts(1, 79, 79)],
        ("collective-mismatch.extra-call", "likely", 2),
    ),
    "another size": (
        [*all_of(0, 1), timed_out(2, size=6)],
        ("collective-mismatch.different-arguments", "certain", 2),
    ),
    "another call": (
        [*all_of(0, 2), timed_out(1, operation="BROADCAST")],
        ("collective-mismatch.different-call", "certain", 1),
    ),
    "another place": (
        [*all_of(0, 1), timed_out(2, sequence=83)],
        ("collective-mismatch.diverged", "possible", 2),
    ),
    "sizes may differ in an all-to-all": (
        [timed_out(rank, operation="ALLTOALL_BASE", size=rank + 1) for rank in range(3)],
        ("stall.all-joined", "possible", None),
    ),
    "all joined": (all_of(0, 1, 2), ("stall.all-joined", "possible", None)),
    "one host's log of two": (
        [WORLD.format(8), *all_of(4, 5, 6, 7)],
        ("stall.collective", "possible", None),
    ),
    "two groups that the log does not name": (
        [timed_out(rank, size=4 + rank // 2, in_group=rank % 2) for rank in range(4)],
        ("stall.collective", "possible", None),
    ),
    "the watchdog's newer words": (
        [NEWER_WATCHDOG.format(0), NEWER_WATCHDOG.format(2)],
        ("collective-mismatch.late-rank", "possible", 1),
    ),
    "glued to a progress bar": (
        [f" 92%|### | 16/17 [14:26<1:14, 29.77s/it]{timed_out(1)}", timed_out(2)],
        ("collective-mismatch.late-rank", "possible", 0),
    ),
    "a rank's own failure goes first": (
        [WORLD.format(3), traceback(OOM), *all_of(0, 2)],
        ("oom.gpu-full", "certain", 1),
    ),
    "so does a host error": (
        [traceback("KeyError: 'lr'", rank=1), *all_of(0, 2)],
        ("none.host-error", "likely", 1),
    ),
    "and a kill": (
        [*all_of(0, 2), torchrun(1, {1: -9, 0: -6, 2: -6})],
        ("none.killed", "likely", 1),
    ),
    "a monitored barrier names the rank": (
        [traceback("RuntimeError: [Rank 0]: Ranks 3 failed to pass monitoredBarrier in 9 ms")],
        ("collective-mismatch.late-rank", "possible", 3),
    ),
    "a closed connection is no time-out": (
        [traceback(PEER_CLOSED, rank=1)],
        ("none.peer-lost", "possible", None),
    ),
}


@pytest.mark.parametrize("name", TIMEOUTS)
def test_who_began_it(name):
    lines, expected = TIMEOUTS[name]
    assert gist(*lines) == expected


def test_the_collective_is_given_as_for_a_trace():
    stopped = judge(WORLD.format(4), *all_of(0, 1, 2))["collective"]
    found = [stopped[key] for key in ("operation", "sequence", "waiting", "missing")]
    assert found == ["all_reduce", 80, "0-2", "3"]


def test_the_first_collectives_point_to_the_links():
    assert judge(*all_of(0, 1, sequence=1))["candidates"][0] == "network-fault"
    assert judge(*all_of(0, 1))["candidates"][0] == "collective-mismatch"


def test_the_flight_recorders_stack_gives_the_line():
    stack = (
        f"{head(2)} Stack trace of the failed collective: \n"
        f"#0 broadcast from {SITE}/torch/distributed/distributed_c10d.py:2714\n"
        "#1 report from /srv/train.py:41\n#2 <module> from /srv/train.py:90\n"
    )
    verdict = judge(*all_of(0, 1), timed_out(2, operation="BROADCAST"), stack)
    assert (verdict["rank"], verdict["where"]["line"]) == (2, 41)


@pytest.mark.parametrize(
    ("other", "finding"),
    [
        (fingerprint(0, "ALLREDUCE", "2, 8"), "different-arguments"),
        (fingerprint(0, "BROADCAST", "2, 4"), "different-call"),
        (fingerprint(0, "ALLREDUCE", "2, 4", sequence=11), "diverged"),
    ],
)
def test_fingerprints(other, finding):
    own = fingerprint(1, "ALLREDUCE", "2, 4")
    message = f"RuntimeError: Detected mismatch between collectives on ranks. {own}, but {other}."
    verdict = judge(traceback(message, 33, rank=1))
    assert verdict["finding"] == f"collective-mismatch.{finding}"
    assert (verdict["rank"], verdict["where"]["line"]) == (1, 33)


@pytest.mark.parametrize(
    ("reason", "finding", "cure"),
    [
        ("Connect to 10.0.0.2<4> failed : No route to host", "unreachable", "NCCL_SOCKET_IFNAME"),
        ("NET/IB : Got completion from peer 10.0.0.2 with status=12 opcode=0", "link", "ibstat"),
        ("Call to ibv_reg_mr failed with error Cannot allocate memory", "locked-memory", "ulimit"),
        ("Call to ibv_reg_mr failed with error Bad address", "rdma", "NCCL_IB_DISABLE"),
        ("Bootstrap : no socket interface found", "interface", "NCCL_SOCKET_IFNAME"),
        ("Error while creating shared memory segment /dev/shm/nccl-x", "shm-full", "--shm-size"),
        (
            "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 2000",
            "shared-gpu",
            "own",
        ),
    ],
)
def test_nccls_own_words(reason, finding, cure):
    warned = f"box:69:88 [1] misc/socket.cc:50 NCCL WARN {reason}"
    raised = traceback(NCCL_ERROR.format(reason), rank=1)
    for lines in ([warned], [raised], [warned, traceback(NCCL_ERROR.format(""), rank=1)]):
        result = read(*lines)
        assert result["verdict"]["finding"].endswith(f".{finding}"), lines
        assert cure in advice(result["verdict"])
        assert [failure["requested_device"] for failure in result["failures"]] == [None]


def test_the_rank_that_was_told_of_the_failed_link_is_named():
    head = "[rank{0}]:[E102 06:39:05.3 a.cpp:612] terminated with exception: NCCL error: {1}"
    remote = "remote process exited or there was a network error"
    link = "NET/IB: Got completion from peer 10.0.0.2<4> with status=12 opcode=0"
    lines = [head.format(1, remote), head.format(0, remote), head.format(2, remote)]
    assert gist(*lines, "Last error:", link)[::2] == ("network-fault.link", 2)


def test_an_error_of_nccls_gives_way_to_the_rank_that_died():
    lost = traceback(NCCL_ERROR.format("Connection closed by remote peer box<1>"), rank=0)
    assert gist(traceback("KeyError: 'lr'", rank=1), lost)[::2] == ("none.host-error", 1)
    assert gist(lost, traceback(OOM, rank=1))[::2] == ("oom.gpu-full", 1)


def test_an_error_of_nccls_after_the_work_is_done():
    verdict = judge("Training completed", NCCL_ERROR.format("NET/OFI call failed"))
    assert verdict["finding"] == "none.no-failure"
    assert "ranks leave" in " ".join(verdict["evidence"])


@pytest.mark.parametrize(
    "lines",
    [
        [
            assertion("t >= 0 && t < n_classes"),
            traceback("RuntimeError: CUDA error: device-side assert triggered", rank=3),
        ],
        [traceback(OOM), torchrun(3, {3: 1}, stopped=[0, 1, 2])],
        ["[2026-02-25 15:39:25 TP3] Scheduler hit an exception: " + traceback(OOM)],
        [
            f"(Worker_TP3 pid=77) ERROR 07-09 18:53:37 [x.py:5] {row}"
            for row in traceback(OOM).split("\n")
        ],
    ],
    ids=["device's words", "torchrun's summary", "SGLang", "vLLM"],
)
def test_a_failure_gets_the_rank_that_the_log_leaves_it(lines):
    verdict = judge(*lines)
    assert (verdict["rank"], verdict["where"]["line"]) == (3, 7)
