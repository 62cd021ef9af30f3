"""Takes all the card's free memory, and whatever else comes free, until stdin ends."""

import os
import select
import sys
from ctypes import byref, c_size_t, c_void_p

import driver_api

# The driver hands out memory in blocks of 2 MiB.
LEAST_BYTES = 1 << 20


def take_all():
    size = 1 << 30
    while size >= LEAST_BYTES:
        if driver_api.driver.cuMemAlloc_v2(byref(c_void_p()), c_size_t(size)):
            size //= 2


driver_api.start()
take_all()
print(os.getpid(), "holds the card", flush=True)
while not select.select([sys.stdin], [], [], 0.01)[0]:
    take_all()
