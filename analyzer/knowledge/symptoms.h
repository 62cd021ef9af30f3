/* What a status or a framework's message shows, whatever library or numbering it came in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum symptom {
    SYMPTOM_OTHER,
    SYMPTOM_HARMLESS,

    SYMPTOM_NO_MEMORY,
    SYMPTOM_NO_HOST_MEMORY,

    SYMPTOM_NO_CODE,
    SYMPTOM_BAD_CODE, /* an image or function that would not load */
    SYMPTOM_COMPILER_LACKS_GPU,
    SYMPTOM_GPU_LACKS_FEATURE,
    SYMPTOM_UNSUPPORTED_GPU, /* the framework's warning */

    SYMPTOM_ASSERTION,
    SYMPTOM_ILLEGAL_ACCESS,
    SYMPTOM_ILLEGAL_INSTRUCTION,
    SYMPTOM_LAUNCH_FAILURE,
    SYMPTOM_TIMEOUT,

    SYMPTOM_BAD_ORDINAL,
    SYMPTOM_NO_DEVICE,
    SYMPTOM_NO_CUDA, /* the framework found CUDA unusable, and does not say why */

    SYMPTOM_NO_DRIVER,
    SYMPTOM_OLD_DRIVER, /* or none: the runtime has one status for both */
    SYMPTOM_NEW_PTX,
    SYMPTOM_STUB_DRIVER,
    SYMPTOM_DRIVER_HALVES,
    SYMPTOM_COMPAT_DRIVER,
    SYMPTOM_NO_FABRIC,
    SYMPTOM_DEVICE_BUSY,
    SYMPTOM_INIT_FAILED,
    SYMPTOM_UNKNOWN_ERROR,
    SYMPTOM_ECC,
    SYMPTOM_NVLINK,
    SYMPTOM_GPU_LOST,

    SYMPTOM_LIBRARY_MISSING,
    SYMPTOM_LIBRARY_VERSION,
    SYMPTOM_CPU_BUILD,

    SYMPTOM_BAD_PARAM,
    SYMPTOM_NOT_SUPPORTED,
    SYMPTOM_BAD_LAUNCH,
    SYMPTOM_BAD_CAPTURE,
    SYMPTOM_INVALID_VALUE,

    /* These name no cause. */
    SYMPTOM_DNN_ALLOC,
    SYMPTOM_DNN_INIT,
    SYMPTOM_DNN_INTERNAL,
    SYMPTOM_DNN_EXECUTION,
    SYMPTOM_NO_ALGORITHM,
    SYMPTOM_NO_DNN, /* a framework's word for any failure to load cuDNN or make its handle */
    SYMPTOM_NO_ENGINE,
    SYMPTOM_BLAS_ALLOC,
    SYMPTOM_BLAS_INIT,
    SYMPTOM_BLAS_EXECUTION,
    SYMPTOM_BLAS_LAUNCH,
    SYMPTOM_BLAS_REFUSED,
    SYMPTOM_MATH_LIBRARY, /* cuFFT, cuSOLVER, cuSPARSE, cuRAND */
    SYMPTOM_COMPILATION,  /* of a kernel, while the job runs */
    SYMPTOM_OPERATION_REFUSED,
    SYMPTOM_COLLECTIVE,

    /* These are no failures of the GPU, but bear on one. */
    SYMPTOM_FIRST_HINT,
    SYMPTOM_MEMORY_PRESSURE = SYMPTOM_FIRST_HINT,
    SYMPTOM_PTX_COMPILATION,
    SYMPTOM_DRIVER_SUSPECTED,
    SYMPTOM_DRIVER_WORKS,
    SYMPTOM_GPU_WORKS,
    SYMPTOM_GPU_OPTIONAL,
    SYMPTOM_LIBRARY_SUSPECTED,
    SYMPTOM_FORKED,
    SYMPTOM_HOST_KILLED,
    SYMPTOM_PEER_LOST,
    SYMPTOM_SHIM_REFUSED,
    SYMPTOM_COUNT,
};

/* Of a status name, or of the status of a phrase in phrases.h. NULL gives SYMPTOM_OTHER. */
enum symptom symptom_of(const char *status);

/* A status as it is; for a phrase, which is a mere fragment, a name with the same symptom. */
const char *readable_status(const char *status);

/* The context is dead: every later call fails. */
bool symptom_is_sticky(enum symptom symptom);

/* The job could not begin to use the GPU; many then go on without it. */
bool symptom_is_at_start(enum symptom symptom);

/* A framework's own words for a cuDNN failure, which leave the status out. */
bool symptom_hides_cudnn_status(enum symptom symptom);

/* A status that many causes share. */
bool symptom_is_vague(enum symptom symptom);
