"""Which lines of the driver's own log a verdict quotes. Their form is that of driver 580."""

import time

import pytest

from harness import ROOT, cudnnwatch, report
from report.traces import START, Trace

H100 = ROOT / "tests" / "fixtures" / "h100"
QUOTE = "the driver's log says: "
REFUSAL = "Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuFuncSetAttribute"
FAILED_AT = START + 100


def quoted(result):
    found = [line for line in result["verdict"]["evidence"] if line.startswith(QUOTE)]
    return found[0].removeprefix(QUOTE) if found else None


def line(message, seconds_before=0.0, zone_hours=0.0):
    moment = FAILED_AT - seconds_before + zone_hours * 3600
    clock = time.strftime("%H:%M:%S", time.gmtime(moment))
    return f"[{clock}.{round(moment % 1 * 1000):03}][1400][CUDA][E] {message}\n"


def failed_with(log):
    trace = Trace(at=FAILED_AT - START).gpu()
    trace.fail("cudnnCreate", "CUDNN_STATUS_INTERNAL_ERROR", 4000, driver_log=log)
    return trace.exit(1).text()


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("too-large", None),
        ("bad-label", None),
        ("wrong-ordinal", "Invalid device number 1 provided, must be in the range of 0 to 0"),
        (
            "full-card-in-log",
            "Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuStreamCreate; Stream handle is not "
            "valid; Returning 400 (CUDA_ERROR_INVALID_HANDLE) from cuStreamDestroy_v2",
        ),
    ],
)
def test_the_runtimes_start_and_what_the_record_says_already_are_left_out(name, wanted):
    assert quoted(report(H100 / name)) == wanted


@pytest.mark.parametrize("zone_hours", [0, -8, 5.75])
def test_only_what_was_logged_as_the_call_failed_in_any_time_zone(zone_hours):
    earlier = line("Returning 800 (CUDA_ERROR_NOT_PERMITTED) from cuMemCreate", 2, zone_hours)
    log = earlier + line(REFUSAL, 0.004, zone_hours)
    assert quoted(report("-", input=failed_with(log))) == REFUSAL
    assert quoted(report("-", input=failed_with(earlier))) is None


def test_a_line_of_another_form_is_quoted_whole():
    assert quoted(report("-", input=failed_with("no such image\n"))) == "no such image"


def test_verbose_shows_every_line():
    log = line("an old one", 2) + line(REFUSAL)
    shown = cudnnwatch("report", "--verbose", "-", input=failed_with(log)).stdout
    assert all(each in shown for each in log.splitlines())
