"""Questions about the driver that only hardware can answer. Usage: questions.py NAME

Each runs in a process of its own and prints its answer as JSON. Most do without PyTorch, which
takes seconds to import.
"""

import contextlib
import ctypes
import glob
import itertools
import json
import os
import re
import sys
import tempfile
import time
from ctypes import byref, c_int, c_size_t, c_uint, c_ulonglong, c_void_p

import driver_api
from driver_api import check, driver

CAPTURE_GLOBAL, CAPTURE_RELAXED = 0, 2
XID_EVENTS = 8
# More than a context and the driver's own reserve take.
IN_USE_BYTES = 2 << 30


def machine():
    """Running a convolution settles whether this cuDNN supports this GPU."""
    import torch

    torch.nn.Conv2d(3, 4, 3).cuda()(torch.ones(1, 3, 8, 8, device="cuda")).sum().item()
    major, minor = torch.cuda.get_device_capability()
    return {
        "gpu": torch.cuda.get_device_name(),
        "sm": 10 * major + minor,
        "GiB": round(torch.cuda.get_device_properties(0).total_memory / (1 << 30)),
        "exclusive": bool(driver_api.attribute(driver_api.COMPUTE_MODE)),
        "driver_cuda": driver_api.driver_version(),
        "python": sys.version.split()[0],
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
        "root": os.geteuid() == 0,
    }


def card():
    """Whether filling it could harm anyone. In a container NVML may list nobody."""
    driver_api.start()
    free, total, pids = c_size_t(), c_size_t(), []
    check(driver.cuMemGetInfo_v2(byref(free), byref(total)))
    with contextlib.suppress(OSError, AttributeError, RuntimeError):
        _, pids = driver_api.nvml_pids(*driver_api.open_nvml())
    return {
        "integrated": bool(driver_api.attribute(driver_api.INTEGRATED)),
        "in_use": len(pids) > 1 or total.value - free.value > IN_USE_BYTES,
    }


def memory_without_context():
    check(driver.cuInit(0))
    status, active = driver_api.memory_status(), c_int()
    check(driver.cuDevicePrimaryCtxGetState(0, byref(c_uint()), byref(active)))
    return {"status": status, "context_created": bool(active.value)}


def memory_during_capture():
    driver_api.start()
    answer = {}
    for name, thread_mode in ("global", CAPTURE_GLOBAL), ("relaxed", CAPTURE_RELAXED):
        stream, mode = c_void_p(), c_int(thread_mode)
        check(driver.cuStreamCreate(byref(stream), 1))
        check(driver.cuStreamBeginCapture_v2(stream, CAPTURE_GLOBAL))
        check(driver.cuThreadExchangeStreamCaptureMode(byref(mode)))
        status = driver_api.memory_status()
        check(driver.cuThreadExchangeStreamCaptureMode(byref(mode)))
        ending = driver.cuStreamEndCapture(stream, byref(c_void_p()))
        answer[name] = {"status": status, "capture_survived": ending == 0}
    return answer


def watch_for_xids(nvml, gpu):
    events = c_void_p()
    status = nvml.nvmlEventSetCreate(byref(events))
    return status or nvml.nvmlDeviceRegisterEvents(gpu, c_ulonglong(XID_EVENTS), events), events


def next_xid(nvml, events):
    event = (c_ulonglong * 4)()  # the device, the type, the Xid, two MIG instances
    return None if nvml.nvmlEventSetWait_v2(events, event, 5000) else event[2]


def open_kernel_log():
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(log, 0, os.SEEK_END)
        return log
    except OSError as error:
        return error.strerror


def new_xid_lines(log):
    lines = []
    try:
        while line := os.read(log, 8192):
            lines.append(line.decode(errors="replace").strip())
    except OSError:
        pass
    return [line for line in lines if "Xid" in line]


def after_a_sticky_error():
    driver_api.start()
    nvml, gpu = driver_api.open_nvml()
    registration, events = watch_for_xids(nvml, gpu)
    log = open_kernel_log()
    driver_api.launch_wild_write()
    status = driver.cuCtxSynchronize()
    listing, pids = driver_api.nvml_pids(nvml, gpu)
    return {
        "synchronize_status": status,
        "memory_query_status": driver_api.memory_status(),
        "nvml_memory_status": nvml.nvmlDeviceGetMemoryInfo(gpu, (c_ulonglong * 3)()),
        "nvml_processes_status": listing,
        "nvml_lists_this_pid": os.getpid() in pids,
        "xid_registration_status": registration,
        "xid_event": None if registration else next_xid(nvml, events),
        "kernel_log": log if isinstance(log, str) else new_xid_lines(log),
    }


def assertion_text():
    """When the text appears and where. With stderr's FILE buffered, text that appears only at
    fflush went through stdio, and any that comes sooner did not or was flushed by its writer."""
    import faults

    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(1 << 16)
    faults.start()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    files = {descriptor: tempfile.TemporaryFile() for descriptor in saved}
    for descriptor, file in files.items():
        os.dup2(file.fileno(), descriptor)
    stderr = c_void_p.in_dll(libc, "stderr")
    libc.setvbuf(stderr, buffer, 0, c_size_t(len(buffer)))

    def holders():
        return [fd for fd in files if b"Assertion" in os.pread(fd, 1 << 16, 0)]

    try:
        faults.use_label_out_of_range()
        time.sleep(1)
        libc.fflush(None)
        answer = {"descriptors_before_synchronize": holders()}
        answer["synchronize_status"] = driver.cuCtxSynchronize()
        answer["descriptors_after_synchronize"] = holders()
        libc.fflush(None)
        answer["descriptors_after_fflush"] = holders()
        answer["text"] = os.pread(2, 400, 0).decode(errors="replace")
    finally:
        libc.setvbuf(stderr, None, 2, c_size_t(0))
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
    return answer


def newer_lookup():
    """cuda-bindings asks for versions above the driver's. A refusal must not become a cause."""
    check(driver.cuInit(0))
    function, version = c_void_p(), driver_api.driver_version()
    answer = {"driver_cuda": version}
    for name, asked in ("same", version), ("next_minor", version + 10), ("next", version + 1000):
        function.value = None
        words = b"cuMemAlloc", byref(function), asked, c_ulonglong(0)
        status = driver.cuGetProcAddress_v2(*words, None)
        answer[name] = {"status": status, "found": bool(function.value)}
    return answer


def read_driver_log():
    text = ctypes.create_string_buffer(25600)
    size = c_size_t(len(text))
    status = driver.cuLogsDumpToMemory(None, text, byref(size), 0)
    return [f"status {status}"] if status else text.value.decode(errors="replace").splitlines()


def driver_log():
    """Whether a question like the shim's, asked of a dead context, enters the driver's log."""
    if not hasattr(driver, "cuLogsDumpToMemory"):
        return {"has_log": False}
    driver_api.start()
    driver_api.launch_wild_write()
    driver.cuCtxSynchronize()
    before = read_driver_log()
    driver_api.memory_status()
    return {"after_the_fault": before, "added_by_the_question": read_driver_log()[len(before) :]}


def driver_log_bounds():
    """How far outside its buffer the driver writes, for logs and buffers of several lengths."""
    if not hasattr(driver, "cuLogsDumpToMemory"):
        return {}
    check(driver.cuInit(0))
    answer, margin, filler = {}, 1 << 20, b"\xa5"
    for refusals, size in itertools.product((30, 300), (2000, 2050, 25600)):
        for _ in range(refusals):
            driver_api.memory_status()
        whole = ctypes.create_string_buffer(filler * (2 * margin), 2 * margin)
        length = c_size_t(size)
        status = driver.cuLogsDumpToMemory(None, byref(whole, margin), byref(length), 0)
        answer[f"{refusals} refusals in {size} bytes"] = {
            "status": status,
            "length": length.value,
            "before": len(whole.raw[:margin].lstrip(filler)),
            "after": len(whole.raw[margin + size :].rstrip(filler)),
        }
    return answer


def exception_text():
    import faults

    faults.start()
    driver_api.launch_wild_write()
    try:
        faults.torch.cuda.synchronize()
    except RuntimeError as error:
        return re.sub(r"\d+", "N", str(error)).splitlines()
    raise AssertionError("the kernel did not fault")


def shared_memory():
    """The bytes of this process's live state. It needs the shim."""
    import train

    def taken():
        paths = glob.glob(f"/dev/shm/cudnnwatch-*-{os.getpid()}-*")
        return sum(os.stat(path).st_blocks * 512 for path in paths)

    train.torch.cuda.is_available()
    answer = {"page": os.sysconf("SC_PAGESIZE"), "after_asking": taken()}
    with contextlib.redirect_stdout(sys.stderr):
        train.train()
    return {**answer, "after_training": taken()}


def fault():
    """Not a question: the job whose core dump is taken."""
    driver_api.start()
    print("launching", flush=True)
    driver_api.launch_wild_write()
    check(driver.cuCtxSynchronize())


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()), flush=True)
