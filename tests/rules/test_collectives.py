"""The rules that compare ranks, on written-out facts."""

import signal

import pytest

from harness import cudnnwatch, report
from report.traces import Trace, killed
from rules import rank_cases
from rules.rank_cases import CASES, CLOSED, LINK_DOWN, all_joined, async_error
from rules.written_ranks import CHECKPOINT, ENDED_AT, LOADER, WAITING_LINE, Job, c10d


@pytest.mark.parametrize("name", CASES)
def test_the_rank_the_collective_and_the_line(name, tmp_path):
    case = CASES[name]
    verdict, text = case.make().verdict(tmp_path), cudnnwatch("report", tmp_path).stdout
    where, stop = verdict["where"], verdict["collective"]
    assert (verdict["finding"], verdict["confidence"]) == (case.finding, case.confidence), text
    assert (verdict["rank"], where and where["line"]) == (case.rank, case.line), text
    fields = "operation", "sequence", "waiting", "missing"
    assert (stop and tuple(stop[field] for field in fields)) == case.collective, text
    assert verdict["action"] != "drain-node"
    for words in case.says:
        assert words in " ".join(text.split()), text


def test_the_json_has_each_form_of_a_call_that_differs(tmp_path):
    calls = rank_cases.another_call().verdict(tmp_path)["collective"]["calls"]
    assert [(c["ranks"], c["operation"], c["count"], c["where"]["line"]) for c in calls] == [
        ("0-1", "all_reduce", 4, 20),
        ("2", "broadcast", 4, 31),
    ]


def differing(usual, odd):
    job = Job(3).call([1, 2], "all_reduce", **usual).call([0], "all_reduce", count=1, **odd)
    return job.time_out(1, 2)


OWN_CALL, BACKWARD = (
    {"line": 7, "callers": [22, 90]},
    {"line": 19, "callers": [90], "backward": True},
)


@pytest.mark.parametrize(
    "usual, odd, advice",
    [
        (BACKWARD, OWN_CALL, ["on its data before train.py:22", "same number of batches"]),
        (OWN_CALL, BACKWARD, ["same number of batches", "on its data before train.py:19"]),
        (OWN_CALL | {"callers": [30, 90]}, OWN_CALL, ["on its data before train.py:22"]),
        (OWN_CALL, OWN_CALL, ["the same size"]),
    ],
    ids=["logs alone", "one more batch", "one helper, two callers", "one caller"],
)
def test_the_advice_on_calls_that_differ(usual, odd, advice, tmp_path):
    steps = differing(usual, odd).verdict(tmp_path)["advice"]
    assert len(steps) == len(advice), steps
    assert all(words in step for words, step in zip(advice, steps, strict=True)), steps


def test_a_call_in_a_helper_is_shown_with_the_caller_that_differs(tmp_path):
    folder = differing(OWN_CALL | {"callers": [30, 90]}, OWN_CALL).write(tmp_path)
    text = cudnnwatch("report", folder).stdout
    assert "rank 0 came to that call from train.py:22" in text
    assert "ranks 1-2 came to that call from train.py:30" in text
    assert "train.py:90" not in text


def test_a_call_in_a_comprehension_has_no_caller_to_show(tmp_path):
    folder = differing(BACKWARD, OWN_CALL | {"callers": [7, 90]}).write(tmp_path)
    text = cudnnwatch("report", folder).stdout
    assert "on its data before train.py:7" in text
    assert "came to that call" not in text


def hung_in_a_wait(folder, quiet):
    """One process, cancelled under `run` with no --stall."""
    job = Job(1, counted=False, quiet=quiet).cancel()
    job[0].launched("scale", 21)
    call = {"tid": 1000, "call": "cudaStreamSynchronize", "seconds": 600, "python": job[0].place}
    killed(job.write(folder), job[0].trace, calls=[call])
    return folder


@pytest.mark.parametrize("lost", ["nothing", "*.inflight"])
def test_a_lone_process_that_is_cancelled_behind_a_kernel_was_waiting_for_the_gpu(lost, tmp_path):
    for path in hung_in_a_wait(tmp_path, quiet=600).glob(lost):
        path.unlink()
    verdict = report(tmp_path)["verdict"]
    assert (verdict["finding"], verdict["confidence"]) == ("stall.waiting-for-gpu", "likely")
    assert verdict["where"]["line"] == WAITING_LINE
    assert "CUDA_LAUNCH_BLOCKING=1" in verdict["advice"][0]


def test_a_lone_process_that_exits_after_a_long_wait_was_not_hung(tmp_path):
    job = Job(1, counted=False)
    job[0].launched("scale", 21).exits(3)
    assert job.verdict(tmp_path)["finding"] == "none.exit"


def test_a_sample_from_early_in_a_lone_wait_explains_nothing(tmp_path):
    verdict = report(hung_in_a_wait(tmp_path, quiet=3))["verdict"]
    assert (verdict["finding"], verdict["confidence"]) == ("stall.unexplained", "possible")


def test_what_nothing_decides_is_unknown_with_candidates(tmp_path):
    verdict = rank_cases.nothing_decides().verdict(tmp_path)
    assert (verdict["cause"], verdict["action"]) == ("unknown", "investigate")
    assert verdict["candidates"] == ["network-fault", "kernel-fault", "driver-fault"]


def test_the_failures_of_victims_follow_on(tmp_path):
    job = rank_cases.late_and_the_others_lose_the_first_to_time_out()
    [failure] = report(job.write(tmp_path))["failures"]
    assert (failure["outcome"], failure["cause"]) == ("follow-on", "collective-mismatch")


@pytest.mark.parametrize("skew", [-45, 45])
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].make().per_host < 3])
def test_no_verdict_rests_on_two_hosts_clocks(name, skew, tmp_path):
    job, case = CASES[name].make(), CASES[name]
    job.set_clock("gpu01", skew)
    verdict = job.verdict(tmp_path)
    assert (verdict["finding"], verdict["rank"]) == (case.finding, case.rank)


def assert_blames_nobody(verdict):
    assert (verdict["cause"], verdict["rank"], verdict["collective"]) == ("none", None, None)


def test_a_job_that_finished_after_a_long_pause(tmp_path):
    job = Job(3).call([0, 1], "all_reduce", 20)
    job[2].rests_at(40)
    for number in range(3):
        job[number].moves_on("no-progress")
    job[2].call("all_reduce", 20)
    job.call(range(3), "all_reduce", 20, done=True).status = 0
    for number in range(3):
        job[number].works_at(50).exits(0)
    assert_blames_nobody(job.verdict(tmp_path))


@pytest.mark.parametrize("inside", [None, LOADER, CHECKPOINT])
def test_a_job_that_is_cancelled_while_a_rank_is_a_little_behind(inside, tmp_path):
    job = Job(3, quiet=4).call([0, 1], "all_reduce", 20).cancel()
    job[2].rests_at(40, inside)
    assert_blames_nobody(job.verdict(tmp_path))


def test_a_job_that_is_cancelled_in_a_pause_like_those_that_it_got_over(tmp_path):
    job = Job(3).call([0, 1], "all_reduce", 20).cancel(earlier_pause=700)
    job[2].rests_at(40)
    verdict = job.verdict(tmp_path)
    assert (verdict["cause"], verdict["collective"]) == ("none", None)


def test_a_job_that_is_cancelled_while_a_rank_works_alone(tmp_path):
    job = Job(3).call([0, 1], "all_reduce", 20).cancel()
    job[2].works_at(43)
    assert_blames_nobody(job.verdict(tmp_path))


def test_calls_that_differ_only_in_handlers_of_a_cancel(tmp_path):
    job = Job(3, quiet=0.5).call([0, 1], "all_reduce", 20).call([2], "all_gather", 80).cancel()
    assert_blames_nobody(job.verdict(tmp_path))


def test_an_all_gather_of_the_same_bytes_in_two_types_agrees(tmp_path):
    job = Job(2).call([0], "all_gather", 20).call([1], "all_gather", 20, count=16, dtype="uint8")
    assert job.time_out(0, 1).verdict(tmp_path)["finding"] == "stall.all-joined"


def test_a_send_beside_a_receive_on_the_stacks_is_no_mismatch(tmp_path):
    verdict = rank_cases.in_collectives((30, "send"), (32, "recv")).verdict(tmp_path)
    assert verdict["cause"] != "collective-mismatch" and verdict["rank"] is None


def test_a_count_that_may_have_missed_calls_shows_no_absence(tmp_path):
    job = rank_cases.waiting_for_2()
    job[2].communicators["world"]["miscounted"] = True
    verdict = job.verdict(tmp_path)
    assert (verdict["cause"], verdict["rank"]) == ("unknown", None)
    assert verdict["collective"]["unseen"] == "2"


def test_a_rank_that_is_killed_after_waiting_long_did_not_begin_it(tmp_path):
    job = Job(3).call([0, 1], "all_reduce", 20)
    job[2].rests_at(40)
    job[0].dies(signal.SIGKILL)
    verdict = job.verdict(tmp_path)
    assert (verdict["finding"], verdict["rank"]) == ("collective-mismatch.late-rank", 2)


def test_all_in_one_collective_by_stacks_blames_no_rank(tmp_path):
    job = Job(2, counted=False).cancel()
    for number in 0, 1:
        job[number].rests_at(20, c10d("all_reduce"))
    verdict = job.verdict(tmp_path)
    assert verdict["cause"] != "collective-mismatch" and verdict["rank"] is None


# NCCL's texts, as in public reports.
@pytest.mark.parametrize(
    ("status", "reason", "finding", "advice"),
    [
        (
            "ncclInvalidUsage",
            "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1a000",
            "bad-index.shared-gpu",
            "set_device",
        ),
        ("ncclInvalidArgument", "Broadcast : invalid root 5", "bad-param.nccl", "root"),
        (
            "ncclSystemError",
            "Error while creating shared memory segment /dev/shm/nccl-vNhDhy (size 9637888)",
            "none.shm-full",
            "--shm-size",
        ),
        (
            "ncclSystemError",
            "Call to ibv_reg_mr failed with error Cannot allocate memory",
            "network-fault.locked-memory",
            "ulimit -l",
        ),
        (
            "ncclInternalError",
            "Bootstrap : no socket interface found",
            "network-fault.interface",
            "NCCL_SOCKET_IFNAME",
        ),
        (
            "ncclSystemError",
            "socketPollConnect: Connect to 10.0.0.4<56849> returned 113(No route to host)",
            "network-fault.unreachable",
            "NCCL_SOCKET_IFNAME",
        ),
        (
            "ncclRemoteError",
            "socketPollConnect: connect returned No route to host, exceeded error retry count (35)",
            "network-fault.unreachable",
            "NCCL_SOCKET_IFNAME",
        ),
        ("ncclRemoteError", LINK_DOWN, "network-fault.link", "ibstat"),
        (
            "ncclInvalidUsage",
            "NET/Socket : peer 10.0.0.4<4711> message truncated : receiving 1048576 bytes",
            "collective-mismatch.different-arguments",
            "TORCH_DISTRIBUTED_DEBUG",
        ),
        ("ncclRemoteError", CLOSED, "unknown.undecided", "all ranks"),
        ("ncclSystemError", None, "unknown.undecided", "NCCL_DEBUG"),
        ("ncclTimeout", None, "unknown.undecided", "all ranks"),
    ],
)
def test_a_failing_call_goes_by_nccls_own_text(status, reason, finding, advice):
    trace = Trace().gpu().fail("ncclCommInitRank", status, 2, reason=reason).exit(1)
    verdict = report("-", input=trace.text())["verdict"]
    assert verdict["finding"] == finding
    assert advice in " ".join(verdict["advice"])


def test_a_closed_connection_with_every_rank_alive_is_a_possible_network_fault(tmp_path):
    job = all_joined(2, per_host=1)
    async_error(job[0], CLOSED), async_error(job[1], CLOSED)
    verdict = job.verdict(tmp_path)
    assert (verdict["candidates"][0], verdict["confidence"]) == ("network-fault", "possible")


def test_a_ranks_own_nccl_failure_is_not_put_down_to_its_absence(tmp_path):
    job = rank_cases.waiting_for_2()
    job[2].rests_at(40).fails("ncclAllReduce", "ncclSystemError", 2, at=400)
    verdict = job.verdict(tmp_path)
    assert (verdict["status"], verdict["rank"]) == ("ncclSystemError", 2)


def test_a_death_outranks_the_long_wait_that_it_causes_on_another_host(tmp_path):
    job = Job(3, per_host=2).call([0, 1], "all_reduce", 20).time_out(0, 1)
    job[2].quiet = 0.1
    job[2].dies(signal.SIGKILL, at=ENDED_AT - 600)
    verdict = job.verdict(tmp_path)
    assert (verdict["finding"], verdict["rank"]) == ("none.killed", 2)


def test_ranks_that_lost_a_peer_share_a_row_only_if_they_ended_alike(tmp_path):
    job = rank_cases.late_and_told_of_the_others_time_out()
    job[1].exits(1)
    groups = job.verdict(tmp_path)["rank_endings"]
    endings = {group["ranks"]: (group["signal"], group["status"]) for group in groups}
    assert endings == {"0": (signal.SIGABRT, None), "1": (None, 1), "2": (signal.SIGTERM, None)}


def test_ranks_whose_traces_only_stop_may_have_hung(tmp_path):
    for path in list(rank_cases.waiting_for_2().write(tmp_path).iterdir()):
        if path.suffix != ".jsonl":
            path.unlink()
    verdict = report(tmp_path)["verdict"]
    assert (verdict["finding"], verdict["confidence"]) == ("none.ending-unknown", "possible")
    assert any("stuck in a collective" in text for text in verdict["unchecked"])


def test_a_lone_trace_that_only_stops_may_have_hung(tmp_path):
    Trace().gpu().write(tmp_path)
    verdict = report(tmp_path)["verdict"]
    assert (verdict["finding"], verdict["confidence"]) == ("none.ending-unknown", "possible")
    assert any("stuck on the GPU" in text for text in verdict["unchecked"])
