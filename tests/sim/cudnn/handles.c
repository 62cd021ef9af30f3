// Versions, statuses and handles.

#include "tests/sim/cudnn/call.h"

#include <stdio.h>
#include <stdlib.h>

#define HANDLE_DEVICE_BYTES (8 * MIB)

struct handle {
    void *stream;
    void *device_memory;
};

static const struct {
    int number_in_9;
    const char *name;
} statuses[] = {
    {0, "CUDNN_STATUS_SUCCESS"},
    [NOT_INITIALIZED] = {1001, "CUDNN_STATUS_NOT_INITIALIZED"},
    [ALLOC_FAILED] = {4004, "CUDNN_STATUS_ALLOC_FAILED"},
    [BAD_PARAM] = {2000, "CUDNN_STATUS_BAD_PARAM"},
    [INTERNAL_ERROR] = {4000, "CUDNN_STATUS_INTERNAL_ERROR"},
    [INVALID_VALUE] = {2001, "CUDNN_STATUS_INVALID_VALUE"},
    [ARCH_MISMATCH] = {3007, "CUDNN_STATUS_ARCH_MISMATCH"},
    [MAPPING_ERROR] = {4006, "CUDNN_STATUS_MAPPING_ERROR"},
    [EXECUTION_FAILED] = {5000, "CUDNN_STATUS_EXECUTION_FAILED"},
    [NOT_SUPPORTED] = {3000, "CUDNN_STATUS_NOT_SUPPORTED"},
};

static _Thread_local const char *last_reason;

static bool is_cudnn_9(void)
{
    return library_version >= 90000;
}

int cudnn_number(enum cudnn_status status)
{
    return is_cudnn_9() ? statuses[status].number_in_9 : (int)status;
}

int cudnn_fail(enum cudnn_status status, const char *reason)
{
    last_reason = reason;
    return cudnn_number(status);
}

int cudnn_fail_as_injected(int status)
{
    last_reason = getenv("SIM_CUDNN_REASON");
    return status;
}

EXPORT void cudnnGetLastErrorString(char *text, size_t size)
{
    INJECTED();
    snprintf(text, size, "%s", last_reason ? last_reason : "");
    last_reason = NULL;
}

const char *cudnnGetErrorString(int status)
{
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (cudnn_number((enum cudnn_status)i) == status)
            return statuses[i].name;
    return "CUDNN_UNKNOWN_STATUS";
}

size_t cudnnGetVersion(void)
{
    return library_version;
}

EXPORT size_t cudnnGetCudartVersion(void)
{
    return library_cuda_version;
}

EXPORT size_t cudnnGetMaxDeviceVersion(void)
{
    return library_newest_gpu;
}

EXPORT int cudnnGetProperty(int property, int *value)
{
    int major_unit = is_cudnn_9() ? 10000 : 1000;
    int parts[] = {library_version / major_unit, library_version % major_unit / 100,
                   library_version % 100};
    REQUIRE((size_t)property < COUNT_OF(parts));
    *value = parts[property];
    return 0;
}

int cudnnCreate(void **handle)
{
    ENTER();
    REQUIRE(handle);
    if (client_bind_context(0))
        return cudnn_fail(NOT_INITIALIZED, "CUDA could not be initialized");
    /* cuDNN 9.19 makes a pool of streams first, and fails so on a full H100. */
    void *stream;
    if (driver.cuStreamCreate(&stream, 1))
        return cudnn_fail(INTERNAL_ERROR, "the handle's streams could not be created");
    driver.cuStreamDestroy(stream);
    struct handle *created = calloc(1, sizeof *created);
    if (!created || driver.cuMemAlloc(&created->device_memory, HANDLE_DEVICE_BYTES)) {
        free(created);
        return cudnn_fail(INTERNAL_ERROR, "the handle's resources could not be created");
    }
    *handle = created;
    return 0;
}

int cudnnDestroy(void *handle)
{
    ENTER();
    if (handle)
        driver.cuMemFree(((struct handle *)handle)->device_memory);
    free(handle);
    return 0;
}

int cudnnSetStream(void *handle, void *stream)
{
    ENTER();
    REQUIRE(handle);
    ((struct handle *)handle)->stream = stream;
    return 0;
}

EXPORT int cudnnGetStream(struct handle *handle, void **stream)
{
    ENTER();
    REQUIRE(handle);
    *stream = handle->stream;
    return 0;
}

int cudnn_run(void *handle, struct kernel *kernel)
{
    REQUIRE(handle);
    if (kernel_run(kernel, ((struct handle *)handle)->stream))
        return cudnn_fail(EXECUTION_FAILED, "a kernel could not be launched");
    return 0;
}

int cudnn_wait(void *handle)
{
    if (driver.cuStreamSynchronize(((struct handle *)handle)->stream))
        return cudnn_fail(INTERNAL_ERROR, "a kernel could not be timed");
    return 0;
}
