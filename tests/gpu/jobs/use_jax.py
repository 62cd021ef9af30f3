"""A convolution in JAX. Usage: use_jax.py healthy|failing"""

import sys

import jax
import jax.numpy as jnp

[gpu, *_] = jax.devices("gpu")


@jax.jit
def convolve(images, weights):
    return jax.lax.conv(images, weights, (1, 1), "VALID").sum()


print(convolve(jnp.ones((8, 3, 32, 32)), jnp.ones((16, 3, 3, 3))))
if sys.argv[1] == "failing":
    total = gpu.memory_stats()["bytes_limit"]
    jnp.ones((2 * total >> 22, 1 << 20), jnp.float32).block_until_ready()
