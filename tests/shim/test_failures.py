"""What a failure's record holds, on the simulated device."""

import sys

import pytest

from harness import records, report, watch
from run.jobs import CUDA
from sim import device

GIB = 1 << 30
TOO_MUCH = 1 << 40


def test_a_convolution(trace):
    [failure] = trace("forward", "cudnnConvolutionForward:error=5000", cudnn_reason="why")(
        "failure"
    )
    assert failure["status"] == "CUDNN_STATUS_EXECUTION_FAILED"
    assert [(tensor["role"], tensor["dtype"], tensor["dims"]) for tensor in failure["tensors"]] == [
        ("x", "float32", [8, 16, 28, 28]),
        ("w", "float32", [16, 16, 3, 3]),
        ("y", "float32", [8, 16, 28, 28]),
    ]
    assert failure["tensors"][0]["strides"] == [12544, 784, 28, 1]
    assert failure["convolution"]["padding"] == [1, 1]
    assert (failure["algorithm"], failure["workspace_bytes"]) == (1, 1 << 20)
    assert (failure["device"], failure["compute_capability"]) == (0, "7.5")
    assert (failure["context"], failure["reason"]) == ("alive", "why")
    assert failure["memory"]["free_bytes"] == 11 * GIB - (264 << 20)
    symbols = [frame["symbol"] for frame in failure["backtrace"]]
    assert symbols[:3] == ["layer_forward", "scenario_forward", "main"]


def test_shapes_outlive_the_descriptors_that_made_a_plan(trace):
    read = trace("backend", "cudnnBackendExecute:error=5000:when=2")
    for record in (*read("algorithm"), *read("failure")):
        [x] = record["tensors"]
        assert (record["operation"], record["engine"]) == ("convolution-forward", 2)
        assert (x["role"], x["dtype"], x["dims"]) == ("x", "bfloat16", [2, 3, 5, 7])
        assert record["workspace_bytes"] == 2 * 4 * 210
    assert len(read("algorithm")) == len(read("failure")) == 1


def test_an_inner_failure_is_the_cause_and_not_a_second_failure(trace):
    [failure] = trace("search", "cuMemAlloc:error=2:min=96M")("failure")
    assert failure["call"] == "cudnnFindConvolutionForwardAlgorithmEx"
    [inner] = failure["inner"]
    assert (inner["status"], inner["requested_bytes"]) == ("CUDA_ERROR_OUT_OF_MEMORY", 96 << 20)


def test_an_algorithm_that_fails_inside_a_good_search(trace):
    [failure] = trace("search", "cudnnFindConvolution*:algorithm=2:error=3000")("failure")
    assert (failure["algorithm"], failure["call_succeeded"]) == (2, True)
    assert "cudnnwatch:" not in trace.result.stderr


def test_repeats_are_counted_and_the_latest_is_kept(trace):
    read = trace("retries")
    first, echo = read("failure")
    [repeat] = read("repeat")
    assert (first["requested_bytes"], repeat["requested_bytes"]) == (TOO_MUCH, TOO_MUCH + 4)
    assert (repeat["id"], repeat["count"], echo["echo_of"]) == (first["id"], 5, first["id"])
    assert first["allocations"] == {"live_bytes": GIB, "peak_bytes": 4 * GIB, "count": 1}
    assert max(size for _, size in read("history")[-1]["points"]) == 4 * GIB


@pytest.mark.parametrize("words, went_on", [("retries", False), ("retries launch", True)])
def test_a_launch_shows_that_the_job_went_on_and_a_free_does_not(trace, words, went_on):
    assert bool(trace(words)("progress")) == went_on


def test_the_suspects_are_the_launches_since_their_streams_last_synchronisation(trace):
    read = trace("kernels 3", "kernel=loss:sticky=710")
    [failure] = read("failure")
    assert (failure["status"], failure["context"]) == ("cudaErrorAssert", "dead")
    assert failure["pending"]["status"] == "CUDA_ERROR_ASSERT"
    assert failure["memory"]["source"] == "last-known"
    assert failure["unsynchronised"] == {"count": 4, "overflowed": False}
    assert [(r["kernel"], r["count"]) for r in read("launch")] == [("side", 1), ("loss", 3)]


def test_an_overflowed_ring_is_reported(trace):
    [failure] = trace("kernels 20000", "kernel=loss:sticky=700")("failure")
    assert failure["unsynchronised"]["overflowed"]


@pytest.mark.parametrize("waited_for, overflowed", [("default", True), ("both", False)])
def test_a_lost_launch_on_another_stream_is_reported(trace, waited_for, overflowed):
    [failure] = trace(["lost_side_launch", waited_for], "kernel=loss:sticky=700")("failure")
    assert failure["unsynchronised"] == {"count": 1, "overflowed": overflowed}


def test_a_context_that_is_known_to_be_dead_is_asked_nothing_that_the_driver_logs(trace):
    refusal, fault = trace("logged", "kernel=loss:sticky=700")("failure")
    assert "cuMemGetInfo" not in trace.result.stdout
    assert refusal["driver_log"].partition("[E] ")[2] == "Returning 2 from cuMemAlloc_v2\n"
    assert (fault["context"], fault["pending"]["code"]) == ("dead", 700)


@pytest.mark.parametrize("refusals", [20, 40, 300])
def test_a_long_log_of_the_driver_harms_nothing_and_its_end_is_kept(trace, refusals):
    [failure] = trace(f"long_log {refusals}")("failure")
    *earlier, last = failure["driver_log"].splitlines()
    assert last.endswith("Returning 2 from cuMemAlloc_v2") and len(earlier) >= 20
    assert all(line.startswith("[") and "cuCtxGetDevice" in line for line in earlier)


def test_a_stream_that_cudnn_cannot_make_is_the_cause_of_its_internal_error(trace, tmp_path):
    [failure] = trace("new_handle", "cuStreamCreate:error=2")("failure")
    assert (failure["call"], failure["status"]) == ("cudnnCreate", "CUDNN_STATUS_INTERNAL_ERROR")
    assert [(inner["call"], inner["code"]) for inner in failure["inner"]] == [("cuStreamCreate", 2)]
    assert report(tmp_path)["verdict"]["cause"] == "oom"


def test_a_failure_has_only_its_own_lines_of_the_drivers_log(trace):
    faults = "cudnnConvolutionForward:sticky=700:error=5000"
    refusal, vague, sticky = trace("two_layers", faults)("failure")
    assert "cuMemAlloc" in refusal["driver_log"] and vague["context"] == "dead"
    assert "driver_log" not in vague and "driver_log" not in sticky


def test_a_failure_does_not_spoil_a_capture_and_captured_launches_are_no_suspects(trace):
    read = trace("capture", "kernel=loss:sticky=700")
    assert "cudaStreamEndCapture(stream, &graph): 0" in trace.result.stdout
    assert [launch["kernel"] for launch in read("launch")] == ["cudaGraphLaunch"]


def test_not_ready_is_counted_but_is_no_failure(trace):
    read = trace("poll", "cudaStreamQuery:error=600")
    [routine] = read("routine")
    assert (routine["status"], routine["count"], read("failure")) == ("cudaErrorNotReady", 100, [])


@pytest.mark.parametrize("program, code", [("job", 101), ("job-cuda10", 10)])
def test_a_wrong_ordinal_in_each_numbering(trace, program, code):
    read = trace("ordinal", program=program)
    [failure] = read("failure")
    assert (failure["status"], failure["code"]) == ("cudaErrorInvalidDevice", code)
    assert (failure["requested_device"], read("driver")[-1]["visible_devices"]) == (3, 1)
    assert "memory" not in failure and read("context") == []


@pytest.mark.parametrize(
    ("layer", "scenario", "fault", "call"),
    [
        ("LIBRARIES", "search", "cuMemAlloc:error=2:min=96M", "cuMemAlloc_v2"),
        ("RUNTIME", "forward", "cudaGetLastError:error=1", None),
    ],
)
def test_a_layer_that_is_off_only_forwards(trace, layer, scenario, fault, call):
    read = trace(scenario, fault, env={f"CUDNNWATCH_{layer}": "0"})
    assert [failure["call"] for failure in read("failure")] == [call] * bool(call)
    field = {"LIBRARIES": "library_layer", "RUNTIME": "runtime_layer"}[layer]
    assert read("process")[0][field] is False


def test_the_python_layer_can_be_switched_off(tmp_path):
    words = [sys.executable, "-c", CUDA + "sys.exit(allocate(1 << 40))"]
    for setting in "01":
        watch(words, tmp_path / setting, device.environment() | {"CUDNNWATCH_PYTHON": setting})
        [failure] = records(tmp_path / setting, "failure")
        assert ("python" in failure) == (setting == "1")
    assert "Python lines (CUDNNWATCH_PYTHON=0)" in report(tmp_path / "0")["verdict"]["unchecked"]
