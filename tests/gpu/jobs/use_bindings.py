"""The driver through cuda-bindings. Usage: use_bindings.py healthy|failing|host-error"""

import sys

from cuda.bindings import driver


def checked(result):
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(status.name)
    return values[0] if values else None


checked(driver.cuInit(0))
device = checked(driver.cuDeviceGet(0))
if sys.argv[1] == "host-error":
    open("no-such-checkpoint.pt")
checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
size = 2 * checked(driver.cuDeviceTotalMem(device)) if sys.argv[1] == "failing" else 1 << 20
memory = checked(driver.cuMemAlloc(size))
checked(driver.cuCtxSynchronize())
checked(driver.cuMemFree(memory))
print("allocated", size)
