// Devices and their primary contexts.

#include "tests/sim/driver/state.h"
#include "tests/sim/statuses.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct hardware hardware;
_Thread_local struct context *current_context;

static struct context contexts[MAX_GPUS];
static int visible_count;
static atomic_bool initialized;

__attribute__((constructor)) static void power_on(void)
{
    hardware_read(&hardware);
    faults_load();
}

static const struct gpu *find_gpu(const char *name)
{
    char *end;
    long index = strtol(name, &end, 10);
    for (int i = 0; i < hardware.gpu_count; i++)
        if (end > name ? index == i : strncmp(hardware.gpus[i].uuid_text, name, strlen(name)) == 0)
            return &hardware.gpus[i];
    return NULL;
}

// As in the real driver, the list ends at its first item that names no GPU.
static void choose_visible_gpus(void)
{
    const char *setting = getenv("CUDA_VISIBLE_DEVICES");
    char list[1024], *rest;
    snprintf(list, sizeof list, "%s", setting ? setting : "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15");
    for (char *item = strtok_r(list, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        const struct gpu *gpu = find_gpu(item);
        if (!gpu || visible_count == MAX_GPUS)
            break;
        contexts[visible_count].gpu = gpu;
        contexts[visible_count].ordinal = visible_count;
        visible_count++;
    }
    memory_open_ledger();
}

int cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(INJECTED());
    pthread_once(&once, choose_visible_gpus);
    if (flags || !visible_count)
        return flags ? CU_INVALID_VALUE : CU_NO_DEVICE;
    initialized = true;
    return 0;
}

static int check_output(const void *output)
{
    return !initialized ? CU_NOT_INITIALIZED : output ? 0 : CU_INVALID_VALUE;
}

static int check_device(const void *output, int device)
{
    TRY(check_output(output));
    return device >= 0 && device < visible_count ? 0 : CU_INVALID_DEVICE;
}

const struct context *context_of(int ordinal)
{
    return ordinal >= 0 && ordinal < visible_count ? &contexts[ordinal] : NULL;
}

int context_status(void)
{
    if (!current_context)
        return initialized ? CU_INVALID_CONTEXT : CU_NOT_INITIALIZED;
    return current_context->sticky;
}

int cuDriverGetVersion(int *version)
{
    TRY(INJECTED());
    *version = hardware.cuda_version;
    return 0;
}

int cuGetErrorName(int status, const char **name)
{
    *name = find_status(status)->driver_name;
    return 0;
}

int cuGetErrorString(int status, const char **text)
{
    *text = find_status(status)->text;
    return 0;
}

// NVIDIA's private tables are not imitated.
int cuGetExportTable(const void **table, const void *id)
{
    TRY(INJECTED());
    return CU_NOT_SUPPORTED;
}

int cuDeviceGetCount(int *count)
{
    TRY(INJECTED());
    TRY(check_output(count));
    *count = visible_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    TRY(INJECTED());
    TRY(check_device(device, ordinal));
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    TRY(INJECTED());
    TRY(check_device(name, device));
    snprintf(name, size, "%s", contexts[device].gpu->name);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    static const int same_on_all[] = {
        [CU_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_MAX_BLOCK_X] = 1024,
        [CU_MAX_BLOCK_X + 1] = 1024,
        [CU_MAX_BLOCK_X + 2] = 64,
        [CU_MAX_GRID_X] = INT_MAX,
        [CU_MAX_GRID_X + 1] = 65535,
        [CU_MAX_GRID_X + 2] = 65535,
        [CU_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
        [CU_WARP_SIZE] = 32,
        [CU_REGISTERS_PER_BLOCK] = 65536,
        [CU_TEXTURE_ALIGNMENT] = 512,
        [CU_MULTIPROCESSORS] = 68,
        [CU_L2_CACHE_SIZE] = 4 << 20,
        [CU_THREADS_PER_MULTIPROCESSOR] = 1024,
        [CU_UNIFIED_ADDRESSING] = 1,
        [CU_SHARED_MEMORY_PER_MULTIPROCESSOR] = 64 << 10,
        [CU_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_SHARED_MEMORY_OPT_IN] = 64 << 10,
        [CU_BLOCKS_PER_MULTIPROCESSOR] = 16,
        [CU_MANAGED_MEMORY] = 1,
        [CU_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_MAPPINGS_SUPPORTED] = 1,
        [CU_POOLS_SUPPORTED] = 1,
    };
    TRY(INJECTED());
    TRY(check_device(value, device));
    const struct gpu *gpu = contexts[device].gpu;
    if (attribute == CU_CAPABILITY_MAJOR)
        *value = gpu->major;
    else if (attribute == CU_CAPABILITY_MINOR)
        *value = gpu->minor;
    else if (attribute == CU_PCI_BUS)
        *value = gpu->pci_bus;
    else
        *value = (size_t)attribute < COUNT_OF(same_on_all) ? same_on_all[attribute] : 0;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    TRY(INJECTED());
    TRY(check_device(bytes, device));
    *bytes = contexts[device].gpu->capacity;
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device)
{
    TRY(INJECTED());
    TRY(check_device(uuid, device));
    memcpy(uuid, contexts[device].gpu->uuid, sizeof contexts[device].gpu->uuid);
    return 0;
}

int cuDeviceGetUuid(void *uuid, int device)
{
    return cuDeviceGetUuid_v2(uuid, device);
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    TRY(INJECTED());
    TRY(check_device(text, device));
    snprintf(text, size, "0000:%02X:00.0", contexts[device].gpu->pci_bus);
    return 0;
}

static int activate(struct context *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int status = context->active ? 0 : INJECTED_AS("createContext");
    if (!status && !context->active && !memory_reserve(context->gpu, CONTEXT_BYTES))
        status = CU_OUT_OF_MEMORY;
    context->active = !status;
    pthread_mutex_unlock(&lock);
    return status;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    TRY(INJECTED());
    TRY(check_device(context, device));
    if (!contexts[device].active)
        TRY(activate(&contexts[device]));
    *context = &contexts[device];
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    TRY(INJECTED());
    TRY(check_device(active, device));
    *flags = 0;
    *active = contexts[device].active;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    TRY(INJECTED());
    TRY(check_output(context));
    *context = current_context;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    TRY(INJECTED());
    current_context = context;
    return 0;
}

int cuCtxGetDevice_v2(int *device, void *context)
{
    TRY(INJECTED());
    TRY(logged(__func__, check_output(device)));
    const struct context *chosen = context ? context : current_context;
    if (!chosen)
        return logged(__func__, CU_INVALID_CONTEXT);
    *device = chosen->ordinal;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

static int check_limit(int limit)
{
    TRY(context_status());
    return (unsigned)limit < CU_LIMIT_COUNT ? 0 : CU_UNSUPPORTED_LIMIT;
}

int cuCtxGetLimit(size_t *value, int limit)
{
    TRY(INJECTED());
    TRY(check_output(value));
    TRY(check_limit(limit));
    *value = current_context->limits[limit];
    return 0;
}

int cuCtxSetLimit(int limit, size_t value)
{
    TRY(INJECTED());
    TRY(check_limit(limit));
    current_context->limits[limit] = value;
    return 0;
}
