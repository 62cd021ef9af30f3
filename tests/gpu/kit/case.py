"""What a case is, and how it can turn out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

KIT = Path(__file__).resolve().parent.parent
JOBS = KIT / "jobs"

OK = "ok"
PARTLY = "partly"  # the cause is right, and something less is not
ANSWER = "answer"  # a measurement, with no right or wrong
SKIPPED = "skipped"
FAIL = "FAIL"
TIMEOUT = "TIMEOUT"
LATE = "LATE"


@dataclass
class Outcome:
    status: str
    detail: str
    learned: dict = field(default_factory=dict)  # what later cases need to know

    @property
    def failed(self):
        return self.status in (FAIL, TIMEOUT, LATE)


@dataclass
class Case:
    name: str
    run: Callable  # takes a Workshop, and gives an Outcome
    seconds: float = 45


class Ended(Exception):
    """Ends a case early with this outcome."""

    def __init__(self, status, detail):
        self.outcome = Outcome(status, detail)


def require(condition, complaint):
    if not condition:
        raise Ended(FAIL, complaint)


def skip_unless(condition, reason):
    if not condition:
        raise Ended(SKIPPED, reason)
