"""Keeps an array from each step, beside a larger one. Usage: keep_arrays.py cupy|cupy-pool|jax"""

import sys

import driver_api

driver_api.start()
total = driver_api.total_memory()
if sys.argv[1] == "jax":
    from jax import numpy as arrays
else:
    import cupy as arrays
if sys.argv[1] == "cupy":
    arrays.cuda.set_allocator(arrays.cuda.malloc_async)

kept = []
for _ in range(300):
    scratch = arrays.zeros(total // 100 // 4, "float32")
    kept.append(arrays.zeros(total // 200 // 4, "float32"))  # guilty
    if sys.argv[1] == "jax":  # which raises only once a result is waited for
        kept[-1].block_until_ready()
