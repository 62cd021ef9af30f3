"""Which rank, which collective, which line: PyTorch's two NCCL backends under torchrun.

There are three ranks unless a job says otherwise, and rank 2 is the odd one (jobs/ranks.py).
`pytest -k NAME --basetemp FOLDER` runs one job, and keeps its traces and output in FOLDER/NAME.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from attach.watching import diagnose
from frameworks import torchrun
from frameworks.scenario import CURRENT, OLDER, TIMEOUT, line_of
from harness import report
from run.waiting import until

JOB = "ranks.py"
PATIENT = {"PG_TIMEOUT": 600}
KILL_ON_STALL = ["--stall", 10, "--kill-on-stall"]
ENDLESS_KERNEL = "kernel=*nll_loss_forward*:block=sleep:while=KERNEL"
HUNG_LINK = "kernel=*ncclDevKernel*:block=sleep:while=LINK"
FAILED_LINK = "ncclTransfer:error=6:while=LINK"
BAD_LABEL = "kernel=*nll_loss_forward*:sticky=710:while=LABEL"

# Where the odd rank stays in each mode: the finding, its line, and what the others wait in.
LATE = {
    "absent": ("late-rank", 'dead_file("absent")', "all_reduce", "loss.backward()"),
    "loader": ("data-loader", "in enumerate(loader)", "all_reduce", "loss.backward()"),
    "checkpoint": ("checkpoint", "torch.save(", "all_reduce", "loss.backward()"),
    "graph": ("late-rank", 'dead_file("graph")', "all_reduce", "all_reduce(total)"),
    "send": ("late-rank", 'dead_file("send")', "receive", "dist.recv("),
}


class Job:
    def __init__(self, name, framework, modes, *faults, env=None, **options):
        self.name, self.arguments = f"{name}-{framework}", (framework, f"{JOB} {modes}", *faults)
        self.options = options | {"env": {"PG_TIMEOUT": 10} | (env or {})}

    def launch(self, folder):
        return torchrun.launch(folder, *self.arguments, **self.options)


class Tour(Job):
    """One job that stops in every way that it can get over. `attach` looks at each stop."""

    def __init__(self, framework):
        super().__init__("tour", framework, " ".join([*LATE, "kernel", "link", "healthy"]))

    def launch(self, folder):
        faults = [
            f"{fault}:touch={folder / mode}:until={folder / mode}.over"
            for mode, fault in (("kernel", ENDLESS_KERNEL), ("link", HUNG_LINK))
        ]
        stops = {}

        def visit(job):
            for mode in [*LATE, "kernel", "link"]:
                mark = folder / mode
                until(lambda mark=mark: mark.exists() or job.poll() is not None, TIMEOUT)
                assert job.poll() is None, (folder / "output-0.txt").read_text()
                stops[mode] = self.look(job, folder / f"attach-{mode}.json")
                self.release(mark)

        outcome = torchrun.launch(folder, *self.arguments, *faults, env=PATIENT, meanwhile=visit)
        outcome.stops = stops
        return outcome

    @staticmethod
    def look(job, copy):
        """On a busy machine, the other ranks take a moment to get as far as they can."""
        for _ in range(30):
            found = diagnose("--stuck-after", 2, job.pid)
            if sum(p["state"] == "stuck" and p["rank"] is not None for p in found.processes) >= 3:
                break
        copy.write_text(json.dumps(found.document))
        return found

    @staticmethod
    def release(path):
        if path.name == "checkpoint":
            path.read_bytes()
        elif path.is_fifo():
            path.write_bytes(b"")
        else:
            path.with_suffix(".over").touch()


def on_both(name, *arguments, **options):
    return [Job(name, framework, *arguments, **options) for framework in (OLDER, CURRENT)]


def given(*jobs):
    return pytest.mark.parametrize("outcome", jobs, indirect=True, ids=lambda job: job.name)


@pytest.fixture(scope="module")
def launched(request, tmp_path_factory):
    """The jobs of all the chosen tests, started ahead of them."""
    tests = [item for item in request.session.items if item.module is request.module]
    jobs = dict.fromkeys(test.callspec.params["outcome"] for test in tests)
    pool = ThreadPoolExecutor(torchrun.JOBS_AT_ONCE)
    yield {job: pool.submit(job.launch, tmp_path_factory.mktemp(job.name, False)) for job in jobs}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def outcome(request, launched):
    return launched[request.param].result()


def assert_blames(verdict, text, rank=2):
    where = verdict["where"] or {"file": "", "line": None}
    found = verdict["rank"], Path(where["file"]).name, where["line"]
    assert found == (rank, JOB, line_of(JOB, text)), verdict


def assert_shows(words, *texts):
    for text in texts:
        assert re.search(rf"{JOB}:{line_of(JOB, text)}\b", words), words


def assert_late(verdict, mode, rank=2):
    finding, line, operation, waiting_line = LATE[mode]
    assert verdict["finding"] == f"collective-mismatch.{finding}", verdict
    assert_blames(verdict, line, rank)
    collective = verdict["collective"]
    assert (collective["operation"], collective["missing"]) == (operation, str(rank))
    # Rank 0 waits for rank 1 to send, which is only a victim.
    waiting = ("1", "0-1") if mode == "send" else ("0-1" if rank == 2 else "0",)
    assert collective["waiting"] in waiting
    assert_shows(" ".join(verdict["evidence"]), waiting_line)


def assert_earlier_kernel(verdict):
    assert (verdict["finding"], verdict["rank"]) == ("stall.earlier-kernel", 2), verdict


def assert_undecided(verdict):
    assert (verdict["cause"], verdict["rank"]) == ("unknown", None), verdict
    assert "network-fault" in verdict["candidates"], verdict


def assert_no_blame(outcome):
    assert outcome.returncode == 0, outcome.stderr
    verdict = outcome.verdict
    assert (verdict["cause"], verdict["rank"], verdict["collective"]) == ("none", None, None)
    assert (verdict["ending"]["kind"], outcome.report["failures"]) == ("finished", [])


def from_the_log_alone(outcome):
    verdict = report("-", input=outcome.stderr)["verdict"]
    return verdict["cause"], verdict["rank"]


def attach_verdict(outcome, mode):
    [job] = outcome.stops[mode].document["jobs"]
    assert job["verdict"], job
    return job["verdict"]


@given(Job("defaults", OLDER, "absent", ranks=2, quick=False))
def test_a_time_out_with_all_of_pytorchs_waits(outcome):
    outcome.assert_cause("collective-mismatch")
    assert_late(outcome.verdict, "absent", rank=1)
    assert outcome.verdict["action"] != "drain-node"
    assert outcome.text.splitlines()[0] in outcome.stderr, "`run` gives the same verdict"
    assert from_the_log_alone(outcome) == ("collective-mismatch", 1)


TOURS = Tour(OLDER), Tour(CURRENT)


@given(*TOURS)
@pytest.mark.parametrize("mode", LATE)
def test_attach_says_where_the_late_rank_is(outcome, mode):
    assert_late(attach_verdict(outcome, mode), mode)


@given(*TOURS)
def test_attach_on_a_hung_link(outcome):
    assert_undecided(attach_verdict(outcome, "link"))


@given(TOURS[0])
def test_the_older_backend_hides_an_earlier_kernel(outcome):
    """It records no event before a collective."""
    assert_undecided(attach_verdict(outcome, "kernel"))


@given(TOURS[1])
def test_attach_on_an_earlier_kernel(outcome):
    assert_earlier_kernel(attach_verdict(outcome, "kernel"))


@given(
    *TOURS,
    Job("slow-hosts", CURRENT, "slow healthy", hosts=2, env=PATIENT | {"SLOW_SECONDS": 12}),
    Job(
        "non-blocking",
        OLDER,
        "healthy",
        ranks=2,
        env=PATIENT | {"EAGER": 1, "TORCH_NCCL_USE_COMM_NONBLOCKING": 1},
    ),
)
def test_a_job_that_finishes_gets_no_blame(outcome):
    """DDP, subgroups, send and receive, and a captured collective. The job checks their results."""
    assert_no_blame(outcome)
    assert "cudnnwatch:" not in outcome.stderr, outcome.stderr


@pytest.mark.parametrize(
    ("outcome", "mode"),
    [
        pytest.param(Job(f"{mode}-{name}", framework, mode, **options), mode, id=f"{mode}-{name}")
        for mode, name, framework, options in [
            ("absent", "hosts", CURRENT, {"hosts": 2}),
            ("loader", "time-out", CURRENT, {}),
            ("checkpoint", "hosts", OLDER, {"hosts": 2}),
            ("send", "time-out", OLDER, {}),
            # PyTorch's watchdog does not time a captured collective.
            ("graph", "stall", CURRENT, {"run": KILL_ON_STALL, "env": PATIENT}),
        ]
    ],
    indirect=["outcome"],
)
def test_where_the_late_rank_was_is_known_after_its_death(outcome, mode):
    outcome.assert_cause("collective-mismatch")
    assert_late(outcome.verdict, mode)


@given(*on_both("call", "call"))
def test_a_rank_that_makes_another_call(outcome):
    outcome.assert_cause("collective-mismatch")
    assert_blames(outcome.verdict, "broadcast(metrics")
    assert_shows(outcome.text, "all_reduce(metrics)")


@given(*on_both("size", "size"))
def test_a_rank_that_gives_another_size(outcome):
    outcome.assert_cause("collective-mismatch")
    assert_blames(outcome.verdict, "all_reduce(metrics)")
    calls = outcome.verdict["collective"]["calls"]
    assert [(call["ranks"], call["count"]) for call in calls] == [("0-1", 4), ("2", 6)]


@given(Job("two-differ-hosts", CURRENT, "call", ranks=2, hosts=2))
def test_of_two_ranks_that_differ_neither_is_blamed(outcome):
    outcome.assert_cause("collective-mismatch")
    assert outcome.verdict["rank"] is None, outcome.text
    assert_shows(outcome.text, "broadcast(metrics", "all_reduce(metrics)")


@given(*on_both("order", "order"))
def test_communicators_in_different_orders(outcome):
    assert outcome.verdict["finding"] == "collective-mismatch.order", outcome.text
    assert_blames(outcome.verdict, "# too early")


@given(
    Job("kernel", CURRENT, "kernel", ENDLESS_KERNEL),
    Job("kernel-timed", OLDER, "kernel", ENDLESS_KERNEL, env={"TORCH_NCCL_ENABLE_TIMING": 1}),
)
def test_an_earlier_kernel_that_never_finished(outcome):
    assert_earlier_kernel(outcome.verdict)


@given(Job("hung-link", OLDER, "link", HUNG_LINK))
def test_all_joined_and_nothing_decides(outcome):
    assert_undecided(outcome.verdict)


@given(*on_both("failed-link-hosts", "link", FAILED_LINK, hosts=2))
def test_a_network_fault(outcome):
    outcome.assert_cause("network-fault")
    assert_blames(outcome.verdict, "loss.backward()")
    assert "IBV_WC_RETRY_EXC_ERR" in outcome.text


@given(
    Job("bad-label", OLDER, "label", BAD_LABEL),
    Job("bad-label-hosts", CURRENT, "label", BAD_LABEL, hosts=2),
)
def test_a_gpu_failure_outranks_what_it_does_to_the_others(outcome):
    outcome.assert_cause("bad-index")
    assert_blames(outcome.verdict, "cross_entropy")
    assert from_the_log_alone(outcome) == ("bad-index", 2)


@given(Job("raise", CURRENT, "raise"), Job("raise-hosts", OLDER, "raise", hosts=2))
def test_a_rank_that_raises(outcome):
    outcome.assert_cause("none")
    assert_blames(outcome.verdict, "/nonexistent/")
    ending = outcome.verdict["ending"]
    assert ending["kind"] == "exception" and "FileNotFoundError" in ending["exception"]
    assert from_the_log_alone(outcome) == ("none", 2)


@given(Job("kill", OLDER, "kill"), Job("kill-hosts", CURRENT, "kill", hosts=2))
def test_a_rank_that_is_killed(outcome):
    """On another host, the others get a closed connection, which is no fault of the network."""
    outcome.assert_cause("none")
    ending = outcome.verdict["ending"]
    assert (outcome.verdict["rank"], ending["kind"], ending["signal"]) == (2, "signal", 9)
    assert "libcublas" not in " ".join(outcome.verdict["unchecked"])  # only torchrun never calls it


@given(Job("preload-absent", OLDER, "absent", run=None))
def test_a_bare_preload_names_the_late_rank_but_guesses_no_line(outcome):
    verdict = outcome.verdict
    assert (verdict["cause"], verdict["rank"], verdict["where"]) == ("collective-mismatch", 2, None)
    assert_shows(outcome.text, "loss.backward()")


@given(Job("preload-call", CURRENT, "call", run=None))
def test_a_bare_preload_names_the_call_that_differs(outcome):
    outcome.assert_cause("collective-mismatch")
    assert_blames(outcome.verdict, "broadcast(metrics")
