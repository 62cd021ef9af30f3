"""A raw kernel in CuPy. Usage: use_cupy.py healthy|failing"""

import sys

import cupy

SOURCE = """
extern "C" __global__ void scale(float *values) { values[threadIdx.x] *= 2; }
extern "C" __global__ void wild_scale(float *values) { values[(size_t)threadIdx.x << 36] *= 2; }
"""

values = cupy.ones(128, dtype=cupy.float32)
cupy.cuda.Device().synchronize()
kernel = cupy.RawKernel(SOURCE, "wild_scale" if sys.argv[1] == "failing" else "scale")
kernel((1,), (128,), (values,))
print(values.get().sum())
