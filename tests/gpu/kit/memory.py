"""The table of memory by line, against PyTorch's own snapshot of the same moment."""

import json
from collections import Counter
from pathlib import Path

from case import OK, Case, Outcome, require, skip_unless
from comparison import describe, require_card_to_itself, source_at
from workshop import python, records

JOB = "leak.py"


def bytes_by_stack(table, traces):
    """In the form of the job's snapshot."""
    positions = {record["id"]: record for record in records(traces, "position")}
    held = Counter()
    for line in table["lines"]:
        position = positions.get(line.get("position"), {})
        frames = [] if position.get("backward") else position.get("python", [])
        held[tuple(f["line"] for f in frames if Path(f["file"]).name == JOB)] += line["bytes"]
    return held


def compare_with_snapshot(snapshot, traces):
    tables = [table for table in records(traces, "memory_table") if "failures" in table]
    require(tables, "the trace has no table from the failure")
    table = max(tables, key=lambda table: table["time"])
    require(table["source"] == "tensors", "the shim did not hear PyTorch's allocator")
    require(not table.get("disagreed"), "the lines do not add up to PyTorch's total")
    ours = bytes_by_stack(table, traces)
    theirs = Counter({tuple(lines): size for lines, size in snapshot["held"]})
    tops = [held.most_common(1)[0][0] for held in (ours, theirs)]
    require(tops[0] == tops[1], f"its top line is {tops[0]}, and PyTorch's is {tops[1]}")
    share = sum((ours & theirs).values()) / sum(theirs.values())
    require(share >= 0.99, f"only {share:.1%} of the bytes are at PyTorch's lines")
    gap = table.get("largest_gap", snapshot["gap"])
    require(gap == snapshot["gap"], f"its largest gap is {gap}, and PyTorch's {snapshot['gap']}")
    return share


def leak(room, env=None):
    def run(workshop):
        if room == "card":
            require_card_to_itself(workshop)
        saved = workshop.folder / "snapshot.json"
        job = workshop.start_preloaded("job", python(JOB, saved, room), env).wait()
        require(job.status >= 0, f"the job crashed under the shim: {job.last_words}")
        skip_unless(saved.exists(), f"this PyTorch gave no snapshot: {job.last_words}")
        share = compare_with_snapshot(json.loads(saved.read_text()), workshop.traces)
        verdict = workshop.report()["verdict"]
        require(verdict["finding"] == "oom.leak", f"expected oom.leak, got {describe(verdict)}")
        top = verdict["memory_by_line"][0]
        own = [frame for frame in top["python"] if Path(frame["file"]).name == JOB]
        require(own and "# guilty" in source_at(own[0]), f"the top line is {top['python']}")
        return Outcome(
            OK, f"{share:.1%} of the bytes as in PyTorch's snapshot; {describe(verdict)}"
        )

    return run


CASES = [
    Case("leak", leak("card")),
    Case("leak_under_limit", leak("limit")),
    Case("leak_expandable", leak("card", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})),
]
