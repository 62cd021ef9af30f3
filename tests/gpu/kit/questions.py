"""What only a real driver can say, held against what the shim and the analyzer assume."""

import json
import time

from case import ANSWER, FAIL, OK, Case, Outcome
from comparison import Comparison, describe
from workshop import python

LIGHT = (
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,"
    "skip_constbank_memory"
)
KEPT_DUMP_BYTES = 32 << 20
LOG_MARGIN = 4096  # that the shim leaves after its buffer for the driver's log


def question(name, assumption=None):
    def ask(workshop):
        answer = workshop.ask(name)
        status = ANSWER if not assumption else OK if assumption(answer) else FAIL
        return Outcome(status, json.dumps(answer))

    return Case(name, ask, seconds=20)


def stays_within_margin(answer):
    return all(not dump["before"] and dump["after"] < LOG_MARGIN for dump in answer.values())


def exception_text(workshop):
    """PyTorch quotes the driver's log, into which the shim's own questions might get."""
    words = python("questions.py", "exception_text")
    plain, watched = workshop.together(
        lambda: workshop.start("plain", words), lambda: workshop.start_preloaded("watched", words)
    )
    added = [line for line in watched.answer() if line not in plain.answer()]
    if added:
        return Outcome(FAIL, f"with the shim, the exception also says: {added}")
    return Outcome(OK, "PyTorch's exception reads the same with the shim")


def shared_memory(workshop):
    """A real runtime and driver make more calls, and name more kernels, than the simulated ones."""
    words = python("questions.py", "shared_memory")
    answer = workshop.start_preloaded("job", words).answer()
    small = 0 < answer["after_asking"] <= max(64 << 10, 2 * answer["page"])
    return Outcome(OK if small else FAIL, json.dumps(answer))


def core_dump_settings(path, flags=LIGHT):
    return {
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1,
        "CUDA_COREDUMP_SHOW_PROGRESS": 1,
        "CUDA_COREDUMP_GENERATION_FLAGS": flags,
        "CUDA_COREDUMP_FILE": path,
    }


def seconds_to_end(job):
    """From the launch of the faulting kernel."""
    job.wait_for_line()
    began = time.monotonic()
    job.wait()
    return round(time.monotonic() - began, 2)


def core_dump(name, flags, keep=False):
    def provoke(workshop):
        words, dump = python("questions.py", "fault"), workshop.folder / "gpu.core"
        answer = {"seconds_without": seconds_to_end(workshop.start("no-dump", words))}
        job = workshop.start("dump", words, core_dump_settings(dump, flags))
        answer["seconds"] = seconds_to_end(job)
        answer["status"] = job.status
        answer["bytes"] = dump.stat().st_size if dump.exists() else None
        lines = [line for line in job.stderr.splitlines() if "coredump:" in line]
        answer["lines"] = len(lines)
        answer["names_kernel"] = any("wild_write" in line for line in lines)
        if not keep or (answer["bytes"] or 0) > KEPT_DUMP_BYTES:
            dump.unlink(missing_ok=True)
        unkept = core_dump_settings(workshop.scratch / "work" / "gpu.core", flags)
        workshop.start_under_run("watched", words, unkept).wait()
        answer["verdict"] = describe(workshop.report()["verdict"])
        return Outcome(ANSWER, json.dumps(answer))

    return Case(name, provoke)


def host_error(workshop):
    return python("use_bindings.py", "host-error")


CASES = [
    question("memory_without_context", lambda answer: not answer["context_created"]),
    question("memory_during_capture", lambda answer: answer["relaxed"]["capture_survived"]),
    question("after_a_sticky_error", lambda answer: answer["memory_query_status"] == 700),
    question("assertion_text", lambda answer: 2 in answer["descriptors_after_fflush"]),
    question("newer_lookup"),
    Case("lookups_then_host_error", Comparison(host_error, module="cuda.bindings", crashes=True)),
    question("driver_log"),
    question("driver_log_bounds", stays_within_margin),
    Case("exception_text", exception_text),
    Case("shared_memory", shared_memory),
    core_dump("core_dump", LIGHT, keep=True),
    core_dump("core_dump_no_abort", f"{LIGHT},skip_abort"),
    core_dump("core_dump_log_only", "log_only,no_errbar_at_exit"),
]
