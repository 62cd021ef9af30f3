"""Keeps summary.txt and results.tar.gz up to date."""

import collections
import contextlib
import io
import os
import signal
import tarfile
import time

from case import FAIL, Outcome

MOST_ARCHIVE_BYTES = 14 << 20
MOST_FILE_BYTES = 64 << 20


def pack(root, files, summary):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=3) as archive:
        for name, content in [("summary.txt", summary), *((name, None) for name in files)]:
            content = content or (root / name).read_bytes()
            entry = tarfile.TarInfo(f"results/{name}")
            entry.size, entry.mtime = len(content), int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def replace(path, content):
    """In one step, so that a kill leaves the old file or the new."""
    partial = path.with_name(".partial")
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def say(line):
    with contextlib.suppress(OSError):  # the reader may have left, as with `| head`
        os.write(1, f"{line}\n".encode(errors="replace"))


class Results:
    def __init__(self, folder, kept, title, cases):
        self.folder, self.kept, self.title, self.cases = folder, kept, title, cases
        self.outcomes, self.seconds, self.left_out = {}, {}, []
        self.current = None
        self.started = self.case_started = time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        self.save()
        say(title)

    def begin(self, case):
        self.current, self.case_started = case, time.monotonic()
        replace(self.folder / "summary.txt", self.summary())

    def finish(self, case, outcome):
        self.outcomes[case.name] = outcome
        self.seconds[case.name] = time.monotonic() - self.case_started if self.current else 0
        self.current = None
        self.save()
        say(self.row(case))

    def interrupt(self):
        if self.current:
            self.finish(self.current, Outcome(FAIL, "the kit was interrupted"))

    def close(self):
        """Gives the exit status."""
        self.save()
        say(f"{self.totals()}\nSend back summary.txt and results.tar.gz from {self.folder}")
        unfinished = len(self.outcomes) < len(self.cases)
        return int(unfinished or any(outcome.failed for outcome in self.outcomes.values()))

    def status_of(self, case):
        if case.name in self.outcomes:
            return self.outcomes[case.name].status
        return "running" if case is self.current else "not run"

    def row(self, case):
        text = f"{self.status_of(case):<8} {case.name:<26}"
        if case.name in self.outcomes:
            detail = " ".join(self.outcomes[case.name].detail.split())
            text += f"{self.seconds[case.name]:4.0f} s  {detail}"
        return text.rstrip()

    def totals(self):
        counts = collections.Counter(self.status_of(case) for _, case in self.cases)
        listed = ", ".join(f"{count} {status}" for status, count in counts.items())
        return f"{listed}, in {time.monotonic() - self.started:.0f} s"

    def summary(self):
        lines, last_part = [self.title, self.totals()], None
        for part, case in self.cases:
            lines += ["", f"== {part}"] * (part != last_part) + [self.row(case)]
            last_part = part
        if self.left_out:
            lines += ["", f"Too large for the archive: {', '.join(self.left_out)}"]
        return "\n".join([*lines, ""]).encode(errors="replace")

    def save(self):
        paths = (path for path in self.kept.rglob("*") if path.is_file())
        sizes = {str(path.relative_to(self.kept)): path.stat().st_size for path in paths}
        while True:
            files = sorted(name for name in sizes if name not in self.left_out)
            largest = max(files, key=sizes.get, default=None)
            if not largest or sizes[largest] <= MOST_FILE_BYTES:
                archive = pack(self.kept, files, self.summary())
                if len(archive) <= MOST_ARCHIVE_BYTES:
                    break
            self.left_out.append(largest)
        replace(self.folder / "results.tar.gz", archive)
        replace(self.folder / "summary.txt", self.summary())
