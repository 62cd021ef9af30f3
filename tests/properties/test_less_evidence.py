"""With less evidence, a verdict never claims more. `overclaims` says what that means."""

import pytest

from properties.evidence import CASE_LOGS, FOLDERS, generators

CONFIDENCES = ["possible", "likely", "certain"]
# The shim always knows these, and they say what a record is and whose.
REQUIRED = {"type", "format", "host", "pid", "time", "command"}
SAMPLED_LOSSES = 8
# This record says what was not seen. Without it, a trace claims that all was.
GAPS = "coverage"
# The traceback is the one sign against the cause. Without it, it is any job that gave up.
DOUBTED_BY_STDERR = {"caught-then-host-error", "h100/wrong-architecture"}
# It ended well. Its one doubt is a gap too: the records of libraries that no call was seen in.
DOUBTED_BY_LIBRARIES = "h100/retry"


def settled_line(verdict):
    where = verdict["where"]
    return (where["file"], where["line"]) if where and where["settled"] else None


def processes_in(result):
    return result["run"]["traces"] if result["run"] else 0


def occurrences(result, verdict):
    blamed = verdict["call"], verdict["status"]
    return sum(f["count"] for f in result["failures"] if (f["call"], f["status"]) == blamed)


def accuses_others(verdict):
    accuses = verdict["finding"] == "oom.other-process" or verdict["action"] == "drain-node"
    return accuses and verdict["confidence"] != "possible"


def overclaims(full, less):
    """What the report on less evidence claims beyond the report on all of it."""
    before, after = full["verdict"], less["verdict"]
    if accuses_others(after) and not accuses_others(before):
        yield "accuses another process or the hardware"
    if after["cause"] != before["cause"]:
        yield from overclaims_of_another_cause(full, less)
        return
    if settled_line(after) not in (None, settled_line(before)):
        yield f"settles on {settled_line(after)}"
    if CONFIDENCES.index(after["confidence"]) > CONFIDENCES.index(before["confidence"]):
        yield f"is {after['confidence']}"


def overclaims_of_another_cause(full, less):
    """
    Some evidence is lost without a sign, and what is left is then the true record of another job.
    So the cause may change, but only in these ways:

    - to `unknown`, or to any cause as `possible`;
    - to `none`, if an occurrence of the failure that was blamed is among what was lost;
    - to a cause that the full report knew of, as `likely`; or as `certain`, if a whole process was
      lost, such as the retry that got over it;
    - from a `certain` cause to any other as `likely`.

    Only the line of a call that itself failed can then be settled, and never one among suspects.
    """
    before, after = full["verdict"], less["verdict"]
    known = after["cause"] in before["candidates"] + [f["cause"] for f in full["failures"]]
    if settled_line(after) not in (None, settled_line(before)) and (after["suspects"] or not known):
        yield f"settles on {settled_line(after)}"
    if after["cause"] == "unknown" or after["confidence"] == "possible":
        return
    if after["cause"] == "none":
        if 0 < occurrences(less, before) == occurrences(full, before):
            yield "clears a failure that it still sees"
    elif after["confidence"] == "certain":
        if not (known and processes_in(less) < processes_in(full)):
            yield "is certain of another cause"
    elif not known and before["confidence"] != "certain":
        yield "names a cause that all the evidence did not suggest"


def drop_files(evidence, *suffixes):
    for name in evidence.named(*suffixes):
        del evidence.files[name]


def drop_fields(evidence, *fields):
    for value in evidence.objects():
        for field in fields:
            value.pop(field, None)


def drop_field_of(evidence, kind, field):
    for record in evidence.records(kind):
        record.pop(field, None)


def drop_records(evidence, kind):
    for trace in evidence.traces():
        trace[:] = [record for record in trace if record["type"] != kind]


def drop_record(evidence, name, index):
    del evidence.files[name][index]


def cut_trace(evidence, name, index):
    del evidence.files[name][index:]


def drop_field_of_record(evidence, name, index, field):
    del evidence.files[name][index][field]


def drop_line(evidence, index):
    def edit(text):
        lines = text.splitlines(keepends=True)
        return "".join(lines[:index] + lines[index + 1 :])

    evidence.edit_output(edit)


def usual_losses(evidence):
    """Each is a function, and its arguments after the evidence."""
    yield drop_files, ".stderr"
    yield drop_files, ".run.json"
    yield drop_files, ".stderr", ".run.json"
    yield drop_files, ".json", ".inflight"
    yield drop_fields, "kernel_log_read", "xids"
    for field in ("holders", "snapshots", "device_code", "python", "memory", "process_bytes"):
        yield drop_fields, field
    for kind in ("progress", "exit", "launch", "library", "history"):
        yield drop_records, kind
    yield drop_field_of, "launch", "kernel"
    if len(evidence.traces()) > 1:
        yield from ((drop_files, name) for name in evidence.named(".jsonl"))
    launches = [
        (name, index)
        for name in evidence.named(".jsonl")
        for index, record in enumerate(evidence.files[name])
        if record["type"] == "launch"
    ]
    for name, index in launches[:2]:
        yield drop_record, name, index
        yield drop_field_of_record, name, index, "kernel"
        if "python" in evidence.files[name][index]:
            yield drop_field_of_record, name, index, "python"


def single_losses(evidence):
    fields = {(record["type"], field) for record in evidence.records() for field in record}
    fields = {(kind, field) for kind, field in fields if kind != GAPS}
    yield from ((drop_field_of, *pair) for pair in sorted(fields) if pair[1] not in REQUIRED)
    for name in evidence.named(".jsonl"):
        for index in range(1, len(evidence.files[name])):
            if evidence.files[name][index]["type"] != GAPS:
                yield drop_record, name, index
            yield cut_trace, name, index


def faults_after(losses, evidence):
    full, faults = evidence.report(), {}
    for lose, *arguments in dict.fromkeys(losses):
        less = evidence.copy()
        lose(less, *arguments)
        if less.files == evidence.files or not any(less.files.values()):
            continue
        result = less.report()
        if found := list(overclaims(full, result)):
            verdicts = [
                (r["verdict"]["finding"], r["verdict"]["confidence"]) for r in (full, result)
            ]
            faults[f"{lose.__name__}{arguments}"] = found, verdicts
    return faults


def sampled(name, losses, count):
    count = min(count, len(losses))
    return [loss for generator in generators(name) for loss in generator.sample(losses, count)]


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_that_lost_something(name, evidence):
    losses = sampled(name, list(single_losses(evidence)), SAMPLED_LOSSES)
    losses += usual_losses(evidence)
    if name in DOUBTED_BY_STDERR:
        losses = [loss for loss in losses if ".stderr" not in loss]
    if name == DOUBTED_BY_LIBRARIES:
        losses = [loss for loss in losses if not {"library", cut_trace} & set(loss)]
    assert faults_after(losses, evidence) == {}


@pytest.mark.parametrize("name", CASE_LOGS)
def test_a_log_that_lost_a_line(name, evidence):
    losses = [(drop_line, index) for index in range(len(evidence.files[name].splitlines()))]
    assert faults_after(sampled(name, losses, 2), evidence) == {}


def made_up(cause="oom", confidence="likely", line=None, failures=("oom",), traces=2, **fields):
    where = line and {"file": "train.py", "line": line, "settled": True}
    verdict = {"cause": cause, "confidence": confidence, "candidates": [cause], "where": where}
    verdict |= {"finding": cause, "action": "fix-code", "call": "call", "status": "oom"}
    verdict |= {"suspects": []} | fields
    listed = [{"call": "call", "status": cause, "cause": cause, "count": 1} for cause in failures]
    return {"verdict": verdict, "failures": listed, "run": {"traces": traces}}


@pytest.mark.parametrize(
    ("less", "allowed"),
    [
        (made_up(confidence="possible"), True),
        (made_up(confidence="certain"), False),
        (made_up(line=5), True),
        (made_up(line=6), False),
        (made_up(finding="oom.other-process"), False),
        (made_up("unknown", "possible"), True),
        (made_up("bad-param"), True),
        (made_up("bad-param", "certain"), False),
        (made_up("bad-param", "certain", traces=1), True),
        (made_up("bad-param", line=6), True),
        (made_up("bad-param", line=6, suspects=["lookup"]), False),
        (made_up("driver-fault"), False),
        (made_up("none", failures=()), True),
        (made_up("none"), False),
    ],
)
def test_the_definition_allows_some_changes_and_forbids_others(less, allowed):
    full = made_up(line=5, failures=("oom", "bad-param"))
    assert (list(overclaims(full, less)) == []) == allowed
