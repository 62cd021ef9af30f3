"""How a job ended, from its log alone. The lines keep the form that their programs print."""

import pytest

from harness import cudnnwatch
from rules.job_output import (
    LOADER,
    NEWER_WATCHDOG,
    OLDER_WATCHDOG,
    PEER_CLOSED,
    SITE,
    SLURM,
    SLURM_OOM,
    TIME_LIMIT,
    crash,
    torchrun,
    traceback,
)
from rules.logs import PROGRESS, advice, judge


def gist(*lines):
    verdict = judge(*lines)
    assert verdict["cause"] == "none"
    line = verdict["where"] and verdict["where"]["line"]
    ending = verdict["ending"]
    return verdict["finding"][5:], ending["kind"], ending["signal"], verdict["rank"], line


@pytest.mark.parametrize(
    "exception",
    [
        "KeyError: 'lr'",
        "AssertionError",
        "StopIteration",
        "queue.Empty",
        "Exception: no shards left",
        "zipfile.BadZipFile: File is not a zip file",
        "socket.timeout: timed out",
        "socket.gaierror: [Errno -2] Name or service not known",
        "cv2.error: OpenCV(4.9.0) resize.cpp:4152: error: (-215:Assertion failed) !ssize.empty()",
        "__main__.main.<locals>.Diverged: loss is nan",
        "__main__.main.<locals>.DivergedError: loss is nan",
        "EOFError: Ran out of input",
        "subprocess.CalledProcessError: Command 'ffmpeg' returned non-zero exit status 1.",
    ],
)
def test_an_exception_of_any_name_is_the_headline(exception):
    verdict = judge(PROGRESS, traceback(exception))
    assert (verdict["ending"]["kind"], verdict["ending"]["exception"]) == ("exception", exception)
    assert verdict["detail"] == f"the job raised {exception}"
    assert verdict["where"]["line"] == 7


WORKER = [(f"{LOADER}/_utils/fetch.py", 54, "fetch"), (f"{LOADER}/worker.py", 375, "_worker_loop")]
HANDOVER = ("/usr/lib/python3.11/multiprocessing/resource_sharer.py", 57, "detach")
RESET = "ConnectionResetError: [Errno 104] Connection reset by peer"
NEXT_BATCH = (f"{LOADER}/dataloader.py", 724, "__next__")
ON_SIGCHLD = (f"{LOADER}/_utils/signal_handling.py", 73, "handler")
WORKER_KILLED = "RuntimeError: DataLoader worker (pid 31) is killed by signal: {}. "
THREAD = ("/usr/lib/python3.11/threading.py", 1045, "_bootstrap_inner")
DURING = "\nDuring handling of the above exception, another exception occurred:\n"

ALONE = {
    "time limit": ([PROGRESS, TIME_LIMIT], ("time-limit", "time-limit", None, None, None)),
    "walltime": (
        ["=>> PBS: job killed: walltime 3612 exceeded limit 3600"],
        ("time-limit", "time-limit", None, None, None),
    ),
    "scancel": ([SLURM.format("JOB 4101", "")], ("cancelled", "cancelled", None, None, None)),
    "preemption": (
        [SLURM.format("JOB 4101", " DUE TO PREEMPTION")],
        ("cancelled", "cancelled", None, None, None),
    ),
    "ctrl-c": ([traceback("KeyboardInterrupt")], ("cancelled", "cancelled", 2, None, 7)),
    "hang-up": (
        ["W1214 api.py:688] Received Signals.SIGHUP death signal, shutting down workers"],
        ("signal", "signal", 1, None, None),
    ),
    "caught long before the limit": (
        [traceback("OSError: bad shard", start=("train.py", 3, "load")), PROGRESS, TIME_LIMIT],
        ("time-limit", "time-limit", None, None, None),
    ),
    "raised on the way out": (
        [PROGRESS, TIME_LIMIT, traceback("KeyError: 'epoch'")],
        ("time-limit", "time-limit", None, None, None),
    ),
    "requeued, and then raised": (
        [SLURM.format("JOB 4101", " DUE TO JOB REQUEUE"), PROGRESS, traceback("KeyError: 'lr'")],
        ("host-error", "exception", None, None, 7),
    ),
    "raised, and ran again to the limit": (
        [traceback("KeyError: 'lr'"), PROGRESS, TIME_LIMIT],
        ("time-limit", "time-limit", None, None, None),
    ),
    "killed": (
        ["run.sh: line 4:  4410 Killed                  python train.py"],
        ("killed", "signal", 9, None, None),
    ),
    "killed by Slurm's cgroup": (
        ["run.sh: line 4:  4410 Killed                  python train.py", SLURM_OOM],
        ("host-oom", "host-oom", 9, None, None),
    ),
    "killed, after a progress bar": (
        [" 10%|#  | 5/50 [00:01<00:09, 4.01it/s]Killed"],
        ("killed", "signal", 9, None, None),
    ),
    "killed in zsh": (["zsh: killed     python train.py"], ("killed", "signal", 9, None, None)),
    "killed under accelerate": (
        [
            traceback(
                "subprocess.CalledProcessError: Command '['/opt/venv/bin/python', 'train.py']' "
                "died with <Signals.SIGKILL: 9>."
            )
        ],
        ("killed", "signal", 9, None, None),
    ),
    "killed, and run again": (["Killed", PROGRESS], ("no-failure", "unknown", None, None, None)),
    "cancelled for its memory": (
        [
            "slurmstepd: error: Job 4101 exceeded memory limit (4200000 > 4096000), being killed",
            SLURM.format("JOB 4101", ""),
        ],
        ("host-oom", "host-oom", 9, None, None),
    ),
    "an engine's process raised, and its parent passed that on": (
        [
            traceback("KeyError: 'layers.0'", 17, start=("engine.py", 691, "run")),
            traceback("RuntimeError: Engine core initialization failed. See root cause above.", 80),
        ],
        ("host-error", "exception", None, None, 17),
    ),
    "killed in Kubernetes": (
        [PROGRESS, "      Reason:       OOMKilled"],
        ("host-oom", "host-oom", 9, None, None),
    ),
    "segfault": ([crash("Segmentation fault", 15)], ("crash", "signal", 11, None, 15)),
    "segfault in a shell": (
        [PROGRESS, "Segmentation fault (core dumped)"],
        ("crash", "signal", 11, None, None),
    ),
    "segfault after a thread's exception": (
        [traceback("KeyError: 'lr'", start=THREAD), crash("Segmentation fault", 15)],
        ("crash", "signal", 11, None, 15),
    ),
    "segfault while winding up": (
        [traceback("KeyError: 'lr'"), "Segmentation fault (core dumped)"],
        ("host-error", "exception", 11, None, 7),
    ),
    "a finaliser's exception comes last": (
        [
            traceback("KeyError: 'lr'"),
            "Exception ignored in: <function tqdm.__del__ at 0x7f01>",
            traceback("TypeError: no", 30, start=(f"{SITE}/tqdm/std.py", 1148, "__del__")),
        ],
        ("host-error", "exception", None, None, 7),
    ),
    "disk": (
        [traceback("OSError: [Errno 28] No space left on device")],
        ("disk-full", "exception", None, None, 7),
    ),
    "disk, behind torch.save's own error": (
        [
            traceback("OSError: [Errno 122] Disk quota exceeded", start=("train.py", 3, "save")),
            DURING,
            traceback(
                "RuntimeError: [enforce fail at inline_container.cc:603] . unexpected pos 64 vs 0"
            ),
        ],
        ("disk-full", "exception", None, None, 7),
    ),
    "shm": (
        [
            traceback(
                "RuntimeError: unable to write to file </torch_18_3_0>: No space left on device"
            )
        ],
        ("shm-full", "exception", None, None, 7),
    ),
    "ram": ([traceback("MemoryError")], ("ram-refused", "exception", None, None, 7)),
    "worker's exception": (
        [
            traceback(
                "IndexError: Caught IndexError in DataLoader worker process 0.", 7, NEXT_BATCH
            ),
            "Original " + traceback("IndexError: list index out of range", 155, start=WORKER[1]),
        ],
        ("host-error", "exception", None, None, 155),
    ),
    "worker's exception, in no code of the user's": (
        [
            traceback("TypeError: Caught TypeError in DataLoader worker process 0.", 7, NEXT_BATCH),
            "Original Traceback (most recent call last):",
            f'  File "{LOADER}/_utils/worker.py", line 375, in _worker_loop',
            "    data = fetcher.fetch(index)",
            "TypeError: default_collate: batch must contain tensors",
        ],
        ("host-error", "exception", None, None, 7),
    ),
    "worker's segfault breaks off the traceback": (
        [
            "ERROR: Unexpected segmentation fault encountered in worker.",
            crash("Segmentation fault", 9, *WORKER),
            "lost sys.stderr",
            "srun: error: node12: task 0: Exited with exit code 1",
        ],
        ("loader-worker", "signal", 11, 0, 9),
    ),
    "worker killed, noticed in the model": (
        [traceback(WORKER_KILLED.format("Killed"), 7, ON_SIGCHLD)],
        ("loader-worker", "signal", 9, None, None),
    ),
    "worker killed, noticed in the loader": (
        [traceback(WORKER_KILLED.format("Killed"), 7, NEXT_BATCH, ON_SIGCHLD)],
        ("loader-worker", "signal", 9, None, 7),
    ),
    "worker dies as it hands over a batch": (
        [traceback(RESET, 7, NEXT_BATCH, HANDOVER)],
        ("loader-worker", "exception", None, None, 7),
    ),
    "worker died before its batch was taken": (
        [
            traceback(
                "ConnectionRefusedError: [Errno 111] Connection refused", 7, NEXT_BATCH, HANDOVER
            )
        ],
        ("loader-worker", "exception", None, None, 7),
    ),
    "a handover that a living worker can break": (
        [traceback("EOFError", 7, NEXT_BATCH, HANDOVER)],
        ("host-error", "exception", None, None, 7),
    ),
    "a dataset's own connection is reset": (
        [traceback(RESET, 7, NEXT_BATCH)],
        ("host-error", "exception", None, None, 7),
    ),
    "worker killed for memory": (
        [traceback(WORKER_KILLED.format("Killed"), 7, ON_SIGCHLD), SLURM_OOM],
        ("host-oom", "host-oom", 9, None, None),
    ),
    "worker's bus error": (
        [traceback(WORKER_KILLED.format("Bus error"), 7, ON_SIGCHLD)],
        ("shm-full", "signal", 7, None, None),
    ),
    "worker's segfault": (
        [
            crash("Segmentation fault", 9, *WORKER),
            traceback(WORKER_KILLED.format("Segmentation fault"), 7, ON_SIGCHLD),
        ],
        ("loader-worker", "signal", 11, None, 9),
    ),
}

RANKS = {
    "a victim prints first, and is blamed": (
        [
            traceback(PEER_CLOSED, 15, rank=0),
            traceback("KeyError: 'lr'", 17, rank=2),
            torchrun(0, {0: 1, 2: 1}, stopped=[1]),
        ],
        ("host-error", "exception", None, 2, 17),
    ),
    "killed": (
        [traceback(PEER_CLOSED, 15, rank=0), torchrun(2, {0: 1, 2: -9}, stopped=[1])],
        ("killed", "signal", 9, 2, None),
    ),
    "killed for memory": (
        [traceback(PEER_CLOSED, 15, rank=0), torchrun(2, {0: 1, 2: -9}), SLURM_OOM],
        ("host-oom", "host-oom", 9, 2, None),
    ),
    "segfault": (
        [crash("Segmentation fault", 15), torchrun(1, {1: -11}, stopped=[0, 2])],
        ("crash", "signal", 11, 1, 15),
    ),
    "two segfault at one line": (
        [*[crash("Segmentation fault", 15)] * 2, torchrun(1, {0: -11, 1: -11})],
        ("crash", "signal", 11, 1, 15),
    ),
    "two segfault, and whose line is whose is not known": (
        [*(crash("Segmentation fault", line) for line in (15, 16)), torchrun(1, {0: -11, 1: -11})],
        ("crash", "signal", 11, 1, None),
    ),
    "its own abort": (
        [crash("Aborted", 15), traceback(PEER_CLOSED, 20, rank=0), torchrun(1, {0: 1, 1: -6})],
        ("crash", "signal", 6, 1, 15),
    ),
    "exit": ([torchrun(1, {1: 3}, stopped=[0, 2])], ("exit", "exit", None, 1, None)),
    "raised, and hung until the others timed out": (
        [
            traceback("KeyError: 'lr'", 17, rank=2),
            OLDER_WATCHDOG.format(0),
            torchrun(0, {0: -6}, stopped=[1, 2]),
        ],
        ("host-error", "exception", None, 2, 17),
    ),
    "raised, and lost its peers in a finally": (
        [
            traceback("KeyError: 'lr'", 17, rank=2, start=("train.py", 3, "main")),
            "[rank2]: " + DURING.strip(),
            traceback(PEER_CLOSED, 40, rank=2),
        ],
        ("host-error", "exception", None, 2, 17),
    ),
    "raised, and the rest hung to the limit": (
        [traceback("KeyError: 'lr'", 17, rank=2), TIME_LIMIT],
        ("host-error", "exception", None, 2, 17),
    ),
    "the limit ends the ranks one by one": (
        [TIME_LIMIT, traceback(PEER_CLOSED, 15, rank=0), torchrun(1, {0: 1, 1: -15})],
        ("time-limit", "time-limit", None, None, None),
    ),
    "restarted, and another rank raised": (
        [
            traceback("KeyError: 'lr'", 17, rank=2),
            PROGRESS,
            traceback("OSError: bad shard", 23, rank=1),
            torchrun(1, {1: 1}, stopped=[0, 2]),
        ],
        ("host-error", "exception", None, 1, 23),
    ),
    "srun cancels the step for one task": (
        [
            "srun: error: node12: task 3: Segmentation fault",
            SLURM.format("STEP 4104.0", ""),
            "srun: error: node12: tasks 0-2: Terminated",
        ],
        ("crash", "signal", 11, 3, None),
    ),
    "srun gives a range of tasks": (
        ["srun: error: node12: tasks 0-3: Exited with exit code 1"],
        ("exit", "exit", None, None, None),
    ),
    "mpirun": (
        ["mpirun noticed that process rank 5 with PID 0 on node n2 exited on signal 9 (Killed)."],
        ("killed", "signal", 9, 5, None),
    ),
}


@pytest.mark.parametrize("name", ALONE)
def test_the_ending_of_one_process(name):
    lines, expected = ALONE[name]
    assert gist(*lines) == expected


@pytest.mark.parametrize("name", RANKS)
def test_the_rank_that_began_it(name):
    lines, expected = RANKS[name]
    assert gist(*lines) == expected


@pytest.mark.parametrize("watchdog", [OLDER_WATCHDOG, NEWER_WATCHDOG, "[rank{0}]: in other words"])
def test_ranks_that_a_watchdog_aborts_are_never_blamed(watchdog):
    aborts = [crash("Aborted", 15, thread="Thread")] * 2
    last_words = torchrun(1, {0: -6, 1: -6}, stopped=[2])
    verdict = judge(watchdog.format(1), watchdog.format(0), *aborts, last_words)
    assert verdict["rank"] in (None, 2)
    assert verdict["where"] is None
    assert verdict["rank"] == 2 or verdict["ending"]["signal"] == 6


@pytest.mark.parametrize(
    ("watchdog", "finding"),
    [(OLDER_WATCHDOG, "stall.collective"), (NEWER_WATCHDOG, "collective-mismatch.late-rank")],
)
def test_a_time_out_alone_does_not_clear_the_gpu(watchdog, finding):
    verdict = judge(watchdog.format(1))
    assert (verdict["finding"], verdict["confidence"]) == (finding, "possible")
    assert verdict["rank"] is None


def test_a_spawned_process_has_only_its_number_on_its_host():
    verdict = judge(
        traceback("torch.multiprocessing.spawn.ProcessRaisedException: ", 80),
        "-- Process 1 terminated with the following error:",
        traceback("KeyError: 'lr'", 17, start=(f"{SITE}/torch/spawn.py", 90, "_wrap")),
    )
    assert verdict["detail"] == "local rank 1 raised KeyError: 'lr'"
    assert (verdict["rank"], verdict["where"]["line"]) == (None, 17)


def test_each_rank_has_its_own_ending():
    verdict = judge(
        traceback("KeyError: 'lr'", 17, rank=2),
        traceback("OSError: bad shard", 23, rank=4),
        *(traceback(PEER_CLOSED, 15, rank=rank) for rank in (0, 1, 3)),
    )
    found = [
        (group["ranks"], group["exception"], group["where"], group["lost_peer"])
        for group in verdict["rank_endings"]
    ]
    assert found == [
        ("2", "KeyError: 'lr'", {"file": "train.py", "line": 17}, False),
        ("4", "OSError: bad shard", {"file": "train.py", "line": 23}, False),
        ("0-1,3", None, None, True),
    ]


def test_one_rank_among_thousands_of_victims_is_found():
    victims = [traceback(PEER_CLOSED, 15, rank=rank) for rank in range(20_000) if rank != 77]
    assert gist(*victims, traceback("KeyError: 'lr'", 17, rank=77))[3:] == (77, 17)


def test_a_log_that_just_stops_has_no_ending():
    assert gist(PROGRESS) == ("no-failure", "unknown", None, None, None)


def test_a_gpu_failure_has_an_ending_too():
    exception = "RuntimeError: CUDA error: an illegal memory access was encountered"
    ending = judge(traceback(exception))["ending"]
    assert (ending["kind"], ending["exception"]) == ("exception", exception)


def test_a_bare_kill_is_not_called_the_oom_killer():
    verdict = judge(PROGRESS, "Killed")
    assert "OOM" not in verdict["detail"]
    assert "dmesg" in advice(verdict)


def test_the_exit_status_stays_0():
    result = cudnnwatch("report", "-", input=TIME_LIMIT + "\n")
    assert result.returncode == 0
    assert result.stdout.startswith("NO GPU FAILURE (likely): the job reached its time limit\n")
