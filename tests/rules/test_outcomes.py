"""Which of a log's failures decides, and which are noise."""

import pytest

from rules.logs import ASSERTED, EXECUTION_FAILED, PROGRESS, called, judge, read, traceback

NO_RUNTIME = (
    "W tensorflow/dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'\n"
    "I tensorflow/cudart_stub.cc:29] Ignore above cudart dlerror if you do not have a GPU"
)
NO_DRIVER = "E tensorflow/cuda_driver.cc:1] failed call to cuInit: UNKNOWN ERROR (303)"


@pytest.mark.parametrize(
    "lines",
    [
        [NO_RUNTIME],
        [NO_DRIVER, PROGRESS],
        [NO_DRIVER, traceback("FileNotFoundError: data.csv")],
        ["W tensorflow/dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'"],
        ["I tensorflow/cudart_stub.cc:28] Could not find cuda drivers on your machine"],
        ["ImportError: libGL.so.1: cannot open shared object file"],
        [traceback("RuntimeError: Expected all tensors to be on the same device: cuda:0 and cpu")],
        [
            '  File "a.py", line 3, in f',
            '    raise RuntimeError("CUDA out of memory")',
            "KeyError: 1",
        ],
        ["WARNING: CUDA out of memory, so this batch is skipped", PROGRESS],
        ["make: *** [kernels.cuda.o] Error 2", "CUDA 11.8 job failed with exit code 2"],
        ["cudaMalloc returned 0", "validation error: 2 on cuda:0"],
    ],
)
def test_noise_is_none(lines):
    assert judge(*lines)["cause"] == "none"


def test_the_same_notices_matter_where_a_gpu_was_meant():
    assert judge(NO_RUNTIME, "GPU 0: RTX 3090")["cause"] == "library-mismatch"
    assert judge(NO_DRIVER, PROGRESS, "GPU 0: RTX 3090")["cause"] == "driver-fault"


def test_a_recovered_warning_does_not_hide_what_ended_the_job():
    result = read("UserWarning: Plan failed: CUDNN_STATUS_NOT_SUPPORTED.", PROGRESS, ASSERTED)
    assert result["verdict"]["cause"] == "bad-index"
    assert sorted(failure["outcome"] for failure in result["failures"]) == ["fatal", "recovered"]


def test_an_error_while_handling_a_failure_does_not_replace_it():
    lines = traceback(ASSERTED), "During handling of the above exception", traceback("KeyError: 1")
    assert judge(*lines)["cause"] == "bad-index"


def test_the_rank_with_a_cause_of_its_own_is_named():
    verdict = judge(
        "[rank0]: torch.distributed.DistBackendError: NCCL error: unhandled cuda error",
        '[rank2]:   File "train.py", line 31, in step',
        '[rank1]:   File "train.py", line 99, in save',
        "[rank2]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
        "[rank1]: RuntimeError: Connection closed by peer",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
    )
    assert (verdict["cause"], verdict["rank"], verdict["where"]["line"]) == ("oom", 2, 31)


def test_an_error_in_unknown_words_is_not_taken_for_health():
    assert called(traceback("RuntimeError: CUDA error: words of a later release"))[0] == "unknown"
    verdict = judge("E0101 engine.cc:7] cuDNN graph build failed")
    assert (verdict["cause"], verdict["confidence"]) == ("unknown", "possible")
    assert "graph build" in verdict["detail"]


@pytest.mark.parametrize(
    ("line", "version", "status"),
    [
        ("CUDA error 77 at a.cu:3", "", "cudaErrorIllegalAddress"),
        ("CUDA error 700 at a.cu:3", "", "cudaErrorIllegalAddress"),
        ("cuda failure: code=59", "", "cudaErrorAssert"),
        ("cudaMalloc returned 2", "", "cudaErrorMemoryAllocation"),
        ("Cuda Error in allocate: 2", "", "cudaErrorMemoryAllocation"),
        ("CUDA error 8", "CUDA runtime version: 8.0", "cudaErrorInvalidDeviceFunction"),
        ("CUDA error 48", "", "cudaErrorNoKernelImageForDevice"),
        ("cuModuleLoad failed with error 209", "", "CUDA_ERROR_NO_BINARY_FOR_GPU"),
        (
            "Check failed: status == CUDNN_STATUS_SUCCESS (6 vs. 0)",
            "",
            "CUDNN_STATUS_ARCH_MISMATCH",
        ),
        ("UNKNOWN: <unknown cudnn status: 5003>", "", "CUDNN_STATUS_EXECUTION_FAILED_CUDART"),
        ("cuDNN error 2000", "", "CUDNN_STATUS_BAD_PARAM"),
        ("cuBLAS error 13 at a.cu:3", "", "CUBLAS_STATUS_EXECUTION_FAILED"),
    ],
)
def test_bare_numbers(line, version, status):
    result = read(line, version)
    assert [failure["status"] for failure in result["failures"]] == [status]
    assert result["verdict"]["confidence"] != "certain"


def test_cudnns_own_log_gives_the_shapes():
    verdict = judge(
        "I! CuDNN (v8902) function cudnnConvolutionForward() called:",
        "i!     xDesc: type=cudnnTensorDescriptor_t:",
        "i!         dataType: type=cudnnDataType_t; val=CUDNN_DATA_FLOAT (0);",
        "i!         dimA: type=int; val=[32,4,224,224];",
        "i!     wDesc: type=cudnnFilterDescriptor_t:",
        "i!         dimA: type=int; val=[64,3,7,7];",
        "E! CuDNN (v8902) function cudnnConvolutionForward() called:",
        "e!         Error: CUDNN_STATUS_BAD_PARAM; Reason: xDesc.c != wDesc.c",
    )
    assert verdict["detail"] == "x has 4 channels, and the filter expects 3"
    assert "the library's reason: xDesc.c != wDesc.c" in verdict["evidence"]


def test_plans_that_cudnn_refuses_are_routine():
    verdict = judge(
        "E! CuDNN (v90100) function cudnnBackendFinalize() called:",
        "e!         Error: CUDNN_STATUS_NOT_SUPPORTED; Reason: ptr.isSupported()",
    )
    assert verdict["cause"] == "none"


@pytest.mark.parametrize(
    ("frames", "file", "line"),
    [
        (["<ipython-input-4-2a5c> in <module>", "      1 x = 1", "----> 2 f(x)"], "<ipython", 2),
        (["Cell In[4], line 29", "File ~/env/site-packages/torch/a.py:5, in f(x)"], "Cell In", 29),
        (["│ /proj/train.py:12 in main      │", "│ ❱ 12 f()  │"], "/proj/train.py", 12),
        (
            [
                'File "a.py", line 3, in f',
                *['File "/env/site-packages/torch/b.py", line 1, in g'] * 300,
            ],
            "a.py",
            3,
        ),
    ],
    ids=["old-ipython", "ipython", "rich", "deep"],
)
def test_where_in_each_style_of_traceback(frames, file, line):
    where = judge(*frames, EXECUTION_FAILED)["where"]
    assert where["file"].startswith(file)
    assert where["line"] == line
