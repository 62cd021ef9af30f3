"""Servers and kernel libraries: their own cures, and errors in words that no rule knows."""

import pytest

from rules.job_output import SITE, TIME_LIMIT, traceback
from rules.logs import EXECUTION_FAILED, PROGRESS, advice, judge, read

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_SYMBOL = (
    f"ImportError: {SITE}/flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so: undefined symbol: "
    "_ZNK3c106SymInt6sym_neERKS0_"
)


def raised_in(file, message, function="run"):
    return traceback(message, 7, (f"{SITE}/{file}", 50, function))


@pytest.mark.parametrize(
    ("log", "finding", "cure", "not_this"),
    [
        (raised_in("vllm/v1/worker/a.py", OOM), "oom.gpu-full", "max_num_seqs", "autocast"),
        (raised_in("vllm/a.py", OOM, "load_model"), "oom.weights", "tensor_parallel", "batch"),
        (raised_in("sglang/srt/a.py", OOM), "oom.gpu-full", "--mem-fraction-static", "autocast"),
        (
            raised_in("torch/nn/modules/module.py", OOM, "_apply"),
            "oom.weights",
            "quantized",
            "batch",
        ),
        (
            raised_in(
                "torch/cuda/__init__.py", "RuntimeError: CUDA error: out of memory", "set_device"
            ),
            "oom.other-process",
            "nvidia-smi",
            "batch",
        ),
        (
            "time=1 level=INFO source=server.go:104 msg=x\nCUDA error: out of memory",
            "oom.gpu-full",
            "num_ctx",
            "--ctx-size",
        ),
        (
            raised_in("flash_attn/a.py", NO_IMAGE),
            "arch-mismatch.no-code",
            "FLASH_ATTN",
            "TORCH_CUDA",
        ),
        (traceback(NO_SYMBOL), "library-mismatch.extension", "reinstall flash-attn", "LD_LIBRARY"),
        (
            traceback("OSError: CUDA_HOME environment variable is not set."),
            "library-mismatch.toolkit",
            "CUDA_HOME",
            "LD_LIBRARY",
        ),
        (
            "Failed to initialize NVML: Unknown Error",
            "driver-fault.container",
            "restart",
            "install",
        ),
    ],
    ids=lambda value: value[-40:],
)
def test_advice_is_the_programs_own(log, finding, cure, not_this):
    verdict = judge(log)
    assert verdict["finding"] == finding
    assert cure in advice(verdict) and not_this not in advice(verdict)


def test_an_environment_that_is_named_after_a_server_is_not_one():
    frame = ("/opt/vllm/v1/lib/python3.11/site-packages/torch/nn/a.py", 5, "forward")
    assert "autocast" in advice(judge(traceback(OOM, 7, frame)))


def test_a_library_that_only_called_the_failing_code_is_not_blamed():
    frames = [(f"{SITE}/flash_attn/a.py", 5, "f"), *[(f"{SITE}/torch/nn/a.py", 5, "f")] * 4]
    verdict = judge(traceback(NO_IMAGE, 7, *frames))
    assert "flash" not in verdict["detail"] + advice(verdict)


def test_a_kernel_for_hopper_on_another_gpu():
    line = "CUDA error (/w/xformers/flash-attention/hopper/flash_fwd_launch_template.h:188): "
    line += "invalid argument"
    assert judge(line, "GPU 0: NVIDIA GeForce RTX 5090")["cause"] == "arch-mismatch"
    assert judge(line, "GPU 0: NVIDIA H100")["cause"] == "unknown"


@pytest.mark.parametrize(
    ("after", "finding"),
    [
        ([PROGRESS], "none.no-failure"),
        ([PROGRESS, TIME_LIMIT], "none.time-limit"),
        (["INFO:     Application startup complete."], "none.no-failure"),
        ([traceback(OOM)], "oom.gpu-full"),
        ([traceback(EXECUTION_FAILED)], "unknown.undecided"),
    ],
)
def test_an_extension_that_the_job_does_without(after, finding):
    for notice in (
        "flash-attn is not used: No module named 'flash_attn'",
        f"skipped: {NO_SYMBOL[13:]}",
    ):
        verdict = judge(notice, *after)
        assert verdict["finding"] == finding
        assert "no usable GPU" not in str(verdict)


@pytest.mark.parametrize(
    ("log", "first"),
    [
        (traceback("RuntimeError: the GPU said something new"), "bad-param"),
        (traceback("AssertionError: no usable GPU in this pod"), "driver-fault"),
        (traceback("ValueError: this kernel needs sm_100"), "arch-mismatch"),
        (raised_in("flash_attn/a.py", "RuntimeError: something new"), "bad-param"),
        (
            raised_in("bitsandbytes/a.py", "NameError: name 'table' is not defined"),
            "library-mismatch",
        ),
        ("[TRT] [E] 4: something new went wrong", "bad-param"),
    ],
    ids=lambda value: value[-40:],
)
def test_an_error_in_unknown_words_is_unknown_and_quoted(log, first):
    verdict = judge(log)
    assert (verdict["finding"], verdict["candidates"][0]) == ("unknown.unrecognised", first)
    assert log.splitlines()[-1] in verdict["detail"]


@pytest.mark.parametrize(
    "lines",
    [
        [
            traceback(
                "RuntimeError: Expected all tensors to be on the same device, but found cuda:0"
            )
        ],
        [traceback("TypeError: can't convert cuda:0 device type tensor to numpy.")],
        [raised_in("triton/runtime/cache.py", "PermissionError: [Errno 13] Permission denied")],
        ["[TRT] [E] 4: something new went wrong", PROGRESS],
        ["[TRT] [E] 4: something new went wrong", traceback("KeyError: 'lr'")],
    ],
)
def test_what_only_comes_near_the_gpu_is_none(lines):
    assert judge(*lines)["cause"] == "none"


@pytest.mark.parametrize(
    ("gpu", "capability"),
    [
        ("my card is a 2080ti", 75),
        ("显卡是2080Ti，系统是win10", 75),
        ("gpu: rtx3090", 86),
        ("RTX-4090, 24 GB", 89),
        ("on an nvidia 3090", 86),
        ("a 3080 Ti", 86),
    ],
)
def test_gpus_and_builds_as_people_type_them(gpu, capability):
    verdict = judge(traceback(EXECUTION_FAILED), gpu, "I installed py3.7_cuda90_cudnn7_1")
    assert verdict["detail"] == f"the GPU (sm_{capability}) is newer than the build's CUDA 9.0"


@pytest.mark.parametrize("line", ["step 2080 time 0.5", "sent 3090 tiles", "port 4090 GPUs: 2"])
def test_a_number_is_no_gpu(line):
    assert "sm_" not in str(judge(traceback(NO_IMAGE), line))


def test_the_drivers_cuda_version_is_not_the_builds():
    smi = "| NVIDIA-SMI 430.50   Driver Version: 430.50   CUDA Version: 10.1 |"
    for line in (smi, smi.replace("| ", "").replace("   ", "\n")):
        verdict = judge(
            "GPU 0: GeForce RTX 3090", line, "cuDNN Error: CUDNN_STATUS_EXECUTION_FAILED"
        )
        assert "build's CUDA 10.1" not in str(verdict)


def test_a_wrapper_does_not_hide_the_figures():
    wrapper = traceback("torch.OutOfMemoryError: Caught OutOfMemoryError in replica 0 on device 0.")
    result = read(wrapper, "Original " + traceback(OOM, 19))
    assert [failure["requested_bytes"] for failure in result["failures"]] == [2 << 30]
    assert result["verdict"]["where"]["line"] == 19


def test_ranks_that_write_into_one_line_make_no_call():
    glued = f"torch.cudatorch.cudaOutOfMemoryError.: .: {OOM}"
    assert [failure["call"] for failure in read(traceback(glued))["failures"]] == [None]


@pytest.mark.parametrize(
    "message",
    [OOM, "KeyError: 'lr'", "RuntimeError: CUDA error: invalid device ordinal", NO_SYMBOL],
)
def test_a_plain_cause_has_no_rows_about_others(message):
    verdict = judge(traceback(message))
    assert "reinstalling" not in " ".join(verdict["skip"])
    assert verdict["unchecked"] == []


def test_a_status_that_hides_its_cause_has():
    verdict = judge(traceback(EXECUTION_FAILED))
    assert "reinstalling" in " ".join(verdict["skip"])
    assert "architecture" in " ".join(verdict["unchecked"])
