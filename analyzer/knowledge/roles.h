/* What a failing call was doing, as its name, its stacks and its message show. */
#pragma once

#include <stdint.h>

enum role {
    /* The phase of the job. */
    ROLE_STARTS_CUDA,
    ROLE_TEARS_DOWN,
    ROLE_IN_MODEL, /* a layer, an optimizer or backward */
    ROLE_LOADS_CHECKPOINT,
    ROLE_OPENS_GPU, /* a call that needs no memory but the context's */
    ROLE_LOADS_WEIGHTS,
    ROLE_GENERATES_TEXT,
    ROLE_IN_OPTIMIZER, /* as it makes or updates its state */
    ROLE_IN_ZERO_STEP,
    ROLE_IN_DATA_WORKER,

    /* What the caller wanted. */
    ROLE_ASKS_FOR_GPUS,
    ROLE_COUNTS_GPUS,    /* which takes no ordinal */
    ROLE_ACCEPTS_NO_GPU, /* such as is_available() */
    ROLE_DEMANDS_GPU,
    ROLE_LOOKS_UP_FUNCTION,
    ROLE_CREATES_HANDLE,
    ROLE_SEARCHES_PLANS,
    ROLE_TIMES_ALGORITHMS,
    ROLE_RUNS_PLAN,
    ROLE_CONVOLVES,
    ROLE_LAUNCHES,
    ROLE_MULTIPLIES,
    ROLE_ALLOCATES_WHOLE,
    ROLE_ALLOCATES_PIECES,
    ROLE_READS_LAST_ERROR,
    ROLE_ASKS_IF_PINNED,
    ROLE_ALLOCATES_FROM_POOL,
    ROLE_CONCATENATES,
    ROLE_EXCHANGES_OBJECTS, /* whose sizes the ranks first send each other */
    ROLE_IN_TRAINER_EVALUATION,
    ROLE_REFUSED_BY_ALLOCATOR, /* with no failing call to CUDA */
    ROLE_IN_EMBEDDING,
    ROLE_IN_RNN,
    ROLE_PREPARES_RNN,

    /* Whose code it was. */
    ROLE_RUNTIME_CALL,
    ROLE_CUDNN_CALL,
    ROLE_CUBLAS_CALL,
    ROLE_IN_CACHING_ALLOCATOR,
    ROLE_IN_ALLOCATOR, /* of a framework whose pool, if it is in use, shows in the same stack */
    ROLE_IN_POOL,
    ROLE_IN_NCCL,
    ROLE_IN_TRITON,

    /* What the status or the message adds to the symptom. */
    ROLE_CUDNN_STATUS,
    ROLE_DRIVER_STATUS,
    ROLE_UNKNOWN_KERNEL,
    ROLE_NAMES_GPU,
    ROLE_NAMES_RUNTIME_LIBRARY,
    ROLE_SAYS_TOO_OLD,
    ROLE_STATES_VERSIONS,
    ROLE_STATES_SHAPES,
    ROLE_USES_BFLOAT16,
    ROLE_IN_HOPPER_KERNEL,
    ROLE_ASKS_FOR_EXABYTE,
};

typedef uint64_t role_set;

#define ROLE_BIT(role) ((role_set)1 << (role))

/* Any of the texts may be NULL. The user's own files and functions never have a role. */
role_set roles_of_call(const char *call, const char *status);
role_set roles_of_python_frame(const char *file, const char *function);
role_set roles_of_native_frame(const char *module, const char *symbol);
role_set roles_of_message(const char *message);
