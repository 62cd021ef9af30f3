/*
 * Ways to the GPU that the shim knows it does not watch. It marks each with an empty mapping of
 * this name, which shows in /proc/PID/maps even if the process has no live state and no trace.
 */
#pragma once

#define BLIND_SPOT_PREFIX "cudnnwatch-blind-"

/* X(name, what it means) */
#define BLIND_SPOTS(X)                                                                             \
    X(unshared, "it has called CUDA, but has no live state in /dev/shm")                           \
    X(driver_off, "CUDNNWATCH_DRIVER=0 hides the driver's calls")                                  \
    X(deepbind, "it opened a library with RTLD_DEEPBIND, which looks past the shim")               \
    X(lookup, "it looked up a launch or a copy in a way that the shim cannot follow")

#define BLIND_SPOT_CONSTANT(name, meaning) BLIND_##name,
enum blind_spot {
    BLIND_SPOTS(BLIND_SPOT_CONSTANT) BLIND_SPOT_COUNT
};
