"""Each state of a C job on the simulated device, with the shim and without."""

import itertools
import os
import signal
import subprocess

import pytest

import harness
from attach.watching import (
    QUICK,
    STEPS,
    attach,
    diagnose,
    diagnose_stuck,
    symbols_of,
    without_ptrace,
)
from run.waiting import state_of, until
from sim import device

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
SEARCH = "cudnnFindConvolutionForwardAlgorithmEx"
WAITING = "thread watchdog all_reduce synchronise"
MIB = 1 << 20

# steps, fault, reason, call
WAITS = {
    "gpu": (
        "endless synchronise",
        "kernel=endless:block=spin",
        "waiting-for-gpu",
        "cudaStreamSynchronize",
    ),
    "search": ("search", "cudnnFind*:block=spin", "searching-algorithms", SEARCH),
    "library": (
        "convolve",
        "cudnnConvolutionForward:block=spin",
        "in-cuda-call",
        "cudnnConvolutionForward",
    ),
    "wedge": ("scale", "cuLaunchKernel:block=wedge", "wedged-in-driver", "cudaLaunchKernel"),
}


def kernels_of(process):
    return [(kernel["kernel"], kernel["pending"]) for kernel in process["kernels"]]


@pytest.mark.parametrize("shim", [True, False])
@pytest.mark.parametrize("wait", WAITS)
def test_names_the_wait_and_leaves_the_job_able_to_end(jobs, wait, shim):
    steps, fault, reason, call = WAITS[wait]
    job = jobs.blocked(steps, fault, shim=shim)
    found = diagnose_stuck(job.pid)
    assert found.outcome == ("stuck", reason)
    assert (found.thread["tid"], found.thread["call"]) == (job.pid, call)
    assert found.thread["seconds"] >= 0.1
    assert found.first["shim"] == shim
    if not shim:
        assert steps.split()[-1] in symbols_of(found.thread)
        assert any("libcudart.so.13" in path for path in found.first["libraries"])
    if shim or wait == "wedge":
        assert found.first["paused_ms"] == 0
    job.release()
    assert job.process.wait(60) == 0


def test_progress_with_rates_memory_and_failures(jobs):
    job = jobs.steps("start overreach overreach scale ready train")
    found = diagnose("--stuck-after", "30", job.pid)
    assert (found.returncode, found.outcome) == (0, ("progressing", "progressing"))
    assert found.first["rates"]["launches"] > 0
    assert found.first["memory"][0]["live_bytes"] == (64 + 8) * MIB
    assert found.first["failures"] == {
        "count": 2,
        "call": "cudaMalloc",
        "status": "cudaErrorMemoryAllocation",
    }
    assert attach(job.pid).stdout.startswith("PROGRESSING (certain)")


def test_a_call_in_flight_has_its_shapes(jobs):
    job = jobs.blocked("search", "cudnnFind*:block=sleep")
    shapes = "x[8,16,32,32] w[16,16,3,3] y[8,16,32,32] float32"
    assert diagnose_stuck(job.pid).thread["shapes"] == shapes
    assert shapes in attach(*QUICK, job.pid).stdout


def test_only_kernels_since_the_last_synchronisation_are_pending(jobs):
    job = jobs.blocked(
        "convolve synchronise scale endless synchronise", "kernel=endless:block=spin"
    )
    assert kernels_of(diagnose_stuck(job.pid).first) == [
        ("endless", True),
        ("scale", True),
        ("cudnnConvolutionForward", False),
    ]


def test_outside_cuda_nothing_is_pending(jobs):
    job = jobs.steps("start scale synchronise ready rest")
    found = diagnose_stuck(job.pid)
    assert found.outcome == ("stuck", "outside-cuda")
    assert kernels_of(found.first) == [("scale", False)]


@pytest.mark.parametrize("shim", [True, False])
def test_cpu_time_is_no_progress(jobs, shim):
    job = jobs.steps("start scale synchronise ready spin", shim=shim)
    assert diagnose_stuck(job.pid).outcome == ("stuck", "outside-cuda")


def test_a_call_that_the_live_state_does_not_show(jobs):
    job = jobs.blocked("scale record", "cudaEventRecord:block=spin")
    found = until(lambda: (found := diagnose_stuck(job.pid)).thread["cpu"] > 0.02 and found)
    assert found.first["confidence"] == "possible" and "--native" in found.first["advice"][0]
    assert diagnose_stuck("--native", job.pid).first["detail"] == "inside cudaEventRecord"


def test_queries_are_no_progress(jobs):
    job = jobs.steps("start endless record ready poll_event", "kernel=endless:block=spin")
    found = until(lambda: (found := diagnose_stuck(job.pid)).first["rates"]["calls"] > 50 and found)
    assert found.outcome == ("stuck", "waiting-for-gpu")


def test_a_rank_spins_after_its_collective_while_a_watchdog_polls(jobs):
    job = jobs.blocked("thread watchdog all_reduce scale synchronise", "kernel=nccl*:block=spin")
    found = diagnose_stuck(job.pid)
    assert found.outcome == ("stuck", "collective")
    assert found.thread["call"] == "cudaStreamSynchronize"
    assert ALL_REDUCE in found.first["evidence"][0]


@pytest.mark.parametrize(
    ("wait", "pending"), [("synchronise_side", False), ("join_side", False), ("synchronise", None)]
)
def test_a_collective_of_an_earlier_step_is_not_blamed(jobs, wait, pending):
    job = jobs.blocked(f"all_reduce {wait} endless synchronise", "kernel=endless:block=spin")
    found = diagnose_stuck(job.pid)
    assert found.outcome == ("stuck", "waiting-for-gpu")
    assert kernels_of(found.first) == [("endless", True), (ALL_REDUCE, pending)]


@pytest.mark.parametrize("shim", [True, False])
def test_compiling_ptx_is_an_architecture_mismatch(jobs, shim):
    gpus = [device.RTX_3090]
    job = jobs.blocked("scale", "compilePtx:block=compile", gpus=gpus, shim=shim)
    # Without a trace, NVML has to name the GPU.
    found = diagnose_stuck(job.pid, env=None if shim else device.environment(gpus=gpus))
    assert (found.first["reason"], found.first["cause"]) == ("compiling-ptx", "arch-mismatch")
    assert "sm_86" in found.first["evidence"][1] and "sm_75" in found.first["evidence"][1]
    assert "CUDA 11.1" in found.first["advice"][0]


def test_compiling_with_a_build_that_fits_is_no_mismatch(jobs):
    job = jobs.blocked("scale", "cuLaunchKernel:block=compile")
    found = diagnose_stuck(job.pid)
    assert (found.first["reason"], found.first["cause"]) == ("compiling-ptx", "none")


@pytest.mark.parametrize("shim", [True, False])
def test_a_stopped_job_is_read_and_stays_stopped(jobs, shim):
    job = jobs.blocked("endless synchronise", "kernel=endless:block=spin", shim=shim)
    job.stop()
    found = diagnose(job.pid)
    assert found.outcome == ("stopped", "stopped")
    assert found.thread["call"] == "cudaStreamSynchronize"
    until(lambda: state_of(job.pid) == "T")
    job.release()
    os.kill(job.pid, signal.SIGCONT)
    assert job.process.wait(60) == 0


def test_a_short_wait_is_neither_stuck_nor_called_progress(jobs):
    job = jobs.blocked("endless synchronise", "kernel=endless:block=sleep")
    result = attach("--stuck-after", "600", "--interval", "0.05", job.pid)
    assert result.returncode == 0
    assert result.stdout.startswith(
        f"NOT STUCK YET (certain): pid {job.pid} is waiting for the GPU"
    )


def test_a_busy_thread_does_not_hide_one_that_hangs(jobs):
    job = jobs.blocked("thread train search", "cudnnFind*:block=sleep")
    found = until(lambda: (found := diagnose(job.pid)).first["confidence"] == "possible" and found)
    assert f"thread {job.pid} has been in {SEARCH}" in found.first["evidence"][0]


def test_asking_about_gpus_is_idle(jobs):
    found = diagnose(jobs.steps("ask ready rest").pid)
    assert (found.returncode, found.outcome) == (0, ("idle", "no-gpu-work"))


def test_without_the_shim_a_fast_loop_is_not_called_stuck(jobs):
    assert (
        diagnose("--stuck-after", "0.6", jobs.steps("start ready train", shim=False).pid).returncode
        == 0
    )


def test_without_the_shim_a_spinning_wait_is_only_possibly_a_hang(jobs):
    job = jobs.blocked("endless synchronise", "kernel=endless:block=spin", shim=False)
    assert diagnose_stuck(job.pid).first["confidence"] == "possible"


def test_a_job_whose_main_thread_has_ended(jobs):
    job = jobs.blocked("thread search end_thread", "cudnnFind*:block=sleep")
    until(lambda: state_of(job.pid) == "Z")
    assert diagnose_stuck(job.pid).outcome == ("stuck", "searching-algorithms")


def test_like_threads_are_folded_after_the_one_that_waits(jobs):
    job = jobs.blocked("thread rest " * 5 + "search", "cudnnFind*:block=sleep", shim=False)
    text = until(lambda: "5 threads" in (text := attach(*QUICK, job.pid).stdout) and text)
    assert text.index(f"thread {job.pid} ") < text.index("5 threads")
    assert text.count(" rest ") == 1


def launch(jobs, *ranks, world_size=None):
    script = "".join(
        f"RANK={rank} {STEPS} start scale synchronise ready {steps} & "
        for rank, steps in enumerate(ranks)
    )
    settings = device.environment("kernel=nccl*:block=sleep")
    settings["WORLD_SIZE"] = world_size or len(ranks)
    job = jobs.command(["sh", "-c", script + "wait"], len(ranks), env=settings)

    def waiting():
        return sum(process["reason"] == "collective" for process in diagnose(job.pid).processes)

    until(lambda: waiting() == ranks.count(WAITING))
    return job


def test_a_launcher_covers_its_ranks_and_the_odd_one_comes_first(jobs):
    job = launch(jobs, WAITING, WAITING, "rest", WAITING)
    found = diagnose_stuck(job.pid, count=4, prefix=without_ptrace(manner="kill"))
    assert [
        (process["rank"], process["group"], process["reason"]) for process in found.processes
    ] == [
        (2, 0, "outside-cuda"),
        *((rank, 1, "collective") for rank in (0, 1, 3)),
        (None, 2, "no-gpu-work"),
    ]
    assert found.summary == "rank 2 never joined a collective, and was stuck outside CUDA"
    assert attach(*QUICK, job.pid).stdout.count(ALL_REDUCE + " [pending]") == 1


def test_ranks_that_are_not_here_are_pointed_out(jobs):
    found = diagnose_stuck(launch(jobs, WAITING, WAITING, world_size=8).pid, count=2)
    assert "2 of its 8 ranks are here" in found.first["advice"][0]


def test_one_job_is_not_blamed_for_anothers_collective(jobs):
    one, other = launch(jobs, WAITING), launch(jobs, "rest")
    assert sorted(diagnose_stuck(one.pid, other.pid, count=2).summary.splitlines()) == [
        "rank 0 is stuck outside CUDA",
        "rank 0 is waiting in a collective",
    ]


def test_on_a_terminal_the_stacks_come_before_the_wait(jobs):
    job = jobs.blocked("search", "cudnnFind*:block=sleep", shim=False)
    master, terminal = os.openpty()
    command = [harness.ANALYZER, "attach", "--stuck-after", "600", str(job.pid)]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            with open(master) as screen:
                shown = "".join(itertools.takewhile(lambda line: "Ctrl-C" not in line, screen))
                assert process.poll() is None
        finally:
            process.kill()
    assert "NOT STUCK YET" in shown and "searching cuDNN's algorithms" in shown
    assert f"thread {job.pid} " in shown and "cudnnFind" in shown
