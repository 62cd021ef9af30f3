"""What jobs, launchers and schedulers print as a job ends, in the form that they print it."""

SITE = "/opt/venv/lib/python3.11/site-packages"
LOADER = f"{SITE}/torch/utils/data"
SLURM = "slurmstepd: error: *** {} ON node07 CANCELLED AT 2024-07-05T02:42:53{} ***"
TIME_LIMIT = SLURM.format("JOB 4101", " DUE TO TIME LIMIT")
SLURM_OOM = (
    "slurmstepd: error: Detected 1 oom_kill event in StepId=4101.batch. "
    "Some of the step tasks have been OOM Killed."
)
PEER_CLOSED = (
    "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] "
    "Connection closed by peer [127.0.0.1]:4410"
)
OLDER_WATCHDOG = (
    "[rank{0}]:[E705 02:42:53.1 ProcessGroupNCCL.cpp:607] [Rank {0}] Watchdog caught collective "
    "operation timeout: WorkNCCL(SeqNum=8, OpType=ALLREDUCE, NumelIn=4, NumelOut=4, "
    "Timeout(ms)=600000) ran for 600011 milliseconds before timing out."
)
NEWER_WATCHDOG = (
    "[rank{0}]:[E101 04:37:42.39 WorkNCCL.cpp:379] [TC][rank={0}][name=0] "
    "Operation timed out after 10526 ms"
)


def traceback(message, line=7, *inner, rank=None, start=("train.py", 90, "<module>")):
    rows = ["Traceback (most recent call last):"]
    for file, number, function in [start, ("train.py", line, "step"), *inner]:
        rows += [f'  File "{file}", line {number}, in {function}', "    work()"]
    prefix = "" if rank is None else f"[rank{rank}]: "
    return "\n".join(prefix + row for row in [*rows, *message.splitlines()])


def crash(words, line, *outer, thread="Current thread"):
    rows = [f"Fatal Python error: {words}", "", f"{thread} 0x00007f01 (most recent call first):"]
    frames = [("train.py", line, "step"), *outer, ("train.py", 90, "<module>")]
    return "\n".join(rows + [f'  File "{f}", line {n} in {name}' for f, n, name in frames])


def torchrun(first, codes, stopped=()):
    """Its last words. `codes` are the ranks' exit codes, and `first` is the one that it blames."""
    head = "0705 02:43:01.1 99 torch/distributed/elastic/multiprocessing/api.py:897]"
    rows = [f"W{head} Sending process {100 + rank} closing signal SIGTERM" for rank in stopped]
    rows.append(
        f"E{head} failed (exitcode: {codes[first]}) local_rank: {first} (pid: {100 + first}) "
        "of binary: /opt/venv/bin/python"
    )
    rows += [
        "Traceback (most recent call last):",
        '  File "/opt/venv/bin/torchrun", line 8, in <module>',
        "    sys.exit(main())",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
        "Failures:",
    ]
    for rank in sorted(codes, key=lambda rank: rank == first):
        rows += ["Root Cause (first observed failure):"] * (rank == first)
        rows += [
            f"  rank      : {rank} (local_rank: {rank})",
            f"  exitcode  : {codes[rank]} (pid: {100 + rank})",
        ]
    return "\n".join([*rows, "=" * 60])
