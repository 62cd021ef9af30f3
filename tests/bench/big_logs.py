"""Times `report` on logs of 1 GB, of every shape. Usage: big_logs.py [SHAPE...]"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ANALYZER

SIZE = 10**9
MOST_SECONDS = 3
MOST_MEGABYTES = 64
ENDING = b"RuntimeError: CUDA error: uncorrectable ECC error encountered\n"


def training(step):
    return (
        f"2025-03-01 12:{step % 60:02}:07,{step % 1000:03} INFO [rank{step % 8}] epoch "
        f"{step // 900} step {step} loss={random.random():.4f} lr=3.0e-04 "
        f"grad_norm={random.random() * 20:.3f} tokens/s={random.randrange(10**5)}\n"
    )


def progress_bar(step):
    done = step % 40
    return (
        f"\r\x1b[32mEpoch {step // 4000}\x1b[0m: {done * 2:3}%|{'█' * done:40}| {step}/99999 "
        f"[01:{step % 60:02}<12:40, {random.random() * 9:.2f}it/s, loss={random.random():.3f}]"
    )


def assertion(step):
    return (
        "../aten/src/ATen/native/cuda/Indexing.cu:1289: indexSelectLargeIndex: block: "
        f"[{step // 128},0,0], thread: [{step % 128},0,0] Assertion `srcIndex < srcSelectDimSize` "
        "failed.\n"
    )


def warning(step):
    return training(step) + (
        "/env/lib/python3.10/site-packages/torch/autograd/graph.py:744: UserWarning: Plan failed "
        "with a cudnnException: cudnnFinalize Descriptor Failed cudnn_status: "
        "CUDNN_STATUS_NOT_SUPPORTED\n"
    )


def tracebacks(step):
    frame = '  File "/env/site-packages/torch/nn/module.py", line 1501, in call\n    return f(x)\n'
    return f"Traceback (most recent call last):\n{frame * 10}ValueError: bad request {step}\n"


def cudnn_calls(step):
    return (
        "I! CuDNN (v8902) function cudnnConvolutionForward() called:\n"
        "i!     handle: type=cudnnHandle_t; streamId=(nil) (defaultStream);\n"
        "i!     xDesc: type=cudnnTensorDescriptor_t:\n"
        f"i!         dimA: type=int; val=[{step % 64},3,224,224];\n"
        "i!         strideA: type=int; val=[150528,50176,224,1];\n"
        "i! Time: 2025-03-01T12:00:07.366171 (0d+0h+1m+5s since start)\n"
    )


# Each shape's lines, and the cause that shows that the whole log was read.
SHAPES = {
    "training": (training, "driver-fault"),
    "progress-bars": (progress_bar, "driver-fault"),
    "one-line": (lambda step: training(step).replace("\n", " "), "driver-fault"),
    "short-lines": (lambda step: f"{step % 10}\n" * 50, "driver-fault"),
    "error-metric": (lambda step: training(step).replace("loss=", "error="), "driver-fault"),
    "warnings": (warning, "driver-fault"),
    "assertions": (assertion, "bad-index"),
    "tracebacks": (tracebacks, "driver-fault"),
    "cudnn-calls": (cudnn_calls, "driver-fault"),
}


def write_log(path, make_line):
    piece = "".join(make_line(step) for step in range(40_000)).encode()
    with open(path, "wb") as log:
        for _ in range(SIZE // len(piece) + 1):
            log.write(piece)
        log.write(b" " + ENDING)


def measure(path):
    """The cause, the seconds elapsed and on the CPU, and the peak megabytes."""
    start = time.monotonic()
    command = ["/usr/bin/time", "--quiet", "--format=%M %U %S", ANALYZER, "report", "--json", path]
    result = subprocess.run(command, capture_output=True, check=False)
    seconds = time.monotonic() - start
    kilobytes, user, system = map(float, result.stderr.split())
    return json.loads(result.stdout)["verdict"]["cause"], seconds, user + system, kilobytes / 1000


def main(shapes):
    random.seed(1)
    missed = False
    print(f"{'1 GB of':15}{'seconds':>9}{'CPU':>6}{'MB':>6}{'times wc -l':>13}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        for shape in shapes or SHAPES:
            make_line, expected = SHAPES[shape]
            write_log(path, make_line)
            start = time.monotonic()
            subprocess.run(["wc", "-l", path], stdout=subprocess.DEVNULL, check=True)
            floor = time.monotonic() - start
            cause, seconds, cpu, megabytes = measure(path)
            met = cause == expected and seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES
            missed |= not met
            remark = "" if met else f"  MISSED ({cause})"
            figures = f"{seconds:9.2f}{cpu:6.2f}{megabytes:6.1f}{seconds / floor:13.1f}"
            print(f"{shape:15}{figures}{remark}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
