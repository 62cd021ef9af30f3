#include "shim/capture/driver.h"

#include "shim/bind/loader.h"
#include "shim/calls/abi.h"

enum {
    RETRY_NS = 100 * 1000 * 1000
};

static struct driver functions;
static _Atomic bool ready;

static int not_found(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static void *find(void *library, const char *name, const char *older_name)
{
    void *function = loader_symbol(library, name);
    if (!function && older_name)
        function = loader_symbol(library, older_name);
    return function ? function : (void *)not_found;
}

const struct driver *driver_functions_if_found(void)
{
    return ACQUIRE(ready) ? &functions : NULL;
}

const struct driver *driver_functions(void)
{
    static atomic_flag filling;
    static _Atomic uint64_t next_try_ns;
    static _Atomic unsigned tries;
    if (ACQUIRE(ready))
        return &functions;
    /* Looking for a library that is not loaded searches the disk. */
    if (atomic_fetch_add(&tries, 1) > 32 && coarse_ns() < LOAD(next_try_ns))
        return NULL;
    STORE(next_try_ns, coarse_ns() + RETRY_NS);

    LOADER_SCOPE;
    void *library = loader_hold("libcuda.so.1");
    if (!library)
        return NULL;
    struct driver found = {
        .version = find(library, "cuDriverGetVersion", NULL),
        .device_count = find(library, "cuDeviceGetCount", NULL),
        .device_name = find(library, "cuDeviceGetName", NULL),
        .device_attribute = find(library, "cuDeviceGetAttribute", NULL),
        .device_memory = find(library, "cuDeviceTotalMem_v2", NULL),
        .device_uuid = find(library, "cuDeviceGetUuid_v2", "cuDeviceGetUuid"),
        .device_bus = find(library, "cuDeviceGetPCIBusId", NULL),
        .context_device = find(library, "cuCtxGetDevice", NULL),
        .current_context = find(library, "cuCtxGetCurrent", NULL),
        .memory_info = find(library, "cuMemGetInfo_v2", NULL),
        .default_pool = find(library, "cuDeviceGetDefaultMemPool", NULL),
        .pool_attribute = find(library, "cuMemPoolGetAttribute", NULL),
        .exchange_capture_mode = find(library, "cuThreadExchangeStreamCaptureMode", NULL),
        .function_name = find(library, "cuFuncGetName", NULL),
        .kernel_name = find(library, "cuKernelGetName", NULL),
        .dump_log = find(library, "cuLogsDumpToMemory", NULL),
        .end_of_log = find(library, "cuLogsCurrent", NULL),
    };
    if (!atomic_flag_test_and_set(&filling)) {
        functions = found;
        PUBLISH(ready, true);
    }
    return driver_functions_if_found();
}
