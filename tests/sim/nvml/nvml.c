// libnvidia-ml. It sees every installed GPU, the processes of SIM_OTHERS, and the living simulated
// processes that share its SIM_SHARED folder.

#include "tests/sim/ledger.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

enum {
    NOT_SUPPORTED = 3,
    INVALID_ARGUMENT = 2,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    GPU_IS_LOST = 15,
    VERSION_MISMATCH = 18,
};

struct memory {
    unsigned long long total, free, used;
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance; // absent in the first version of the call
};

struct pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

enum {
    MAX_PROCESSES = MAX_OTHERS + MAX_HOLDERS
};

static struct hardware hardware;

static bool behaves(const char *behaviour)
{
    const char *setting = getenv("SIM_NVML");
    return setting && strcmp(setting, behaviour) == 0;
}

static void power_on(void)
{
    hardware_read(&hardware);
}

int nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    while (behaves("hang"))
        pause();
    pthread_once(&once, power_on);
    return behaves("no-driver") ? DRIVER_NOT_LOADED : behaves("mismatch") ? VERSION_MISMATCH : 0;
}

int nvmlInit(void)
{
    return nvmlInit_v2();
}

int nvmlInitWithFlags(unsigned flags)
{
    return nvmlInit_v2();
}

int nvmlShutdown(void)
{
    return 0;
}

const char *nvmlErrorString(int status)
{
    static const char *const texts[] = {
        "Success",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NOT_SUPPORTED] = "Not Supported",
        [NOT_FOUND] = "Not Found",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [GPU_IS_LOST] = "GPU is lost",
        [VERSION_MISMATCH] = "Driver/library version mismatch",
    };
    return (size_t)status < COUNT_OF(texts) && texts[status] ? texts[status] : "Unknown Error";
}

static int give_text(char *output, unsigned size, const char *text)
{
    return (unsigned)snprintf(output, size, "%s", text) < size ? 0 : INSUFFICIENT_SIZE;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    return give_text(text, size, hardware.driver_release);
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    *version = hardware.cuda_version;
    return 0;
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = hardware.gpu_count;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu)
{
    if (index >= (unsigned)hardware.gpu_count)
        return INVALID_ARGUMENT;
    *gpu = &hardware.gpus[index];
    return behaves("lost") ? GPU_IS_LOST : 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, struct gpu **gpu)
{
    for (int i = 0; i < hardware.gpu_count; i++)
        if (strcmp(hardware.gpus[i].uuid_text, uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, gpu);
    return NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, struct gpu **gpu)
{
    const char *colon = strchr(id, ':');
    for (int i = 0; colon && i < hardware.gpu_count; i++)
        if (hardware.gpus[i].pci_bus == strtol(colon + 1, NULL, 16))
            return nvmlDeviceGetHandleByIndex_v2(i, gpu);
    return NOT_FOUND;
}

int nvmlDeviceGetIndex(const struct gpu *gpu, unsigned *index)
{
    *index = gpu->index;
    return 0;
}

int nvmlDeviceGetName(const struct gpu *gpu, char *text, unsigned size)
{
    return give_text(text, size, gpu->name);
}

int nvmlDeviceGetUUID(const struct gpu *gpu, char *text, unsigned size)
{
    return give_text(text, size, gpu->uuid_text);
}

int nvmlDeviceGetPciInfo_v3(const struct gpu *gpu, struct pci *pci)
{
    *pci = (struct pci){.bus = gpu->pci_bus};
    snprintf(pci->legacy_id, sizeof pci->legacy_id, "0000:%02X:00.0", gpu->pci_bus & 0xFF);
    snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", gpu->pci_bus);
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(const struct gpu *gpu, int *major, int *minor)
{
    *major = gpu->major;
    *minor = gpu->minor;
    return 0;
}

static unsigned find_processes(const struct gpu *gpu, struct process found[MAX_PROCESSES])
{
    unsigned count = 0;
    for (int i = 0; i < hardware.other_count; i++) {
        const struct other_process *other = &hardware.others[i];
        if (other->gpu == gpu->index)
            found[count++] = (struct process){other->pid, other->bytes, UINT_MAX, UINT_MAX};
    }
    struct holder holders[MAX_HOLDERS];
    for (size_t i = 0, living = ledger_holders(gpu, holders); i < living; i++)
        found[count++] = (struct process){holders[i].pid, holders[i].bytes, UINT_MAX, UINT_MAX};
    return count;
}

int nvmlDeviceGetMemoryInfo(const struct gpu *gpu, struct memory *memory)
{
    if (behaves("no-memory"))
        return NOT_SUPPORTED;
    struct process found[MAX_PROCESSES];
    size_t used = 0;
    for (unsigned i = find_processes(gpu, found); i-- > 0;)
        used += found[i].bytes;
    used = used < gpu->capacity ? used : gpu->capacity;
    *memory = (struct memory){gpu->capacity, gpu->capacity - used, used};
    return 0;
}

static int list_processes(const struct gpu *gpu, unsigned *count, char *output, size_t entry_size)
{
    if (behaves("no-memory"))
        return NOT_SUPPORTED;
    struct process found[MAX_PROCESSES];
    unsigned room = *count;
    *count = find_processes(gpu, found);
    if (*count > room)
        return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        memcpy(output + i * entry_size, &found[i], entry_size);
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses(const struct gpu *gpu, unsigned *count, void *output)
{
    return list_processes(gpu, count, output, offsetof(struct process, gpu_instance));
}

int nvmlDeviceGetComputeRunningProcesses_v2(const struct gpu *gpu, unsigned *count, void *output)
{
    return list_processes(gpu, count, output, sizeof(struct process));
}

int nvmlDeviceGetComputeRunningProcesses_v3(const struct gpu *gpu, unsigned *count, void *output)
{
    return list_processes(gpu, count, output, sizeof(struct process));
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const struct gpu *gpu, unsigned *count, void *output)
{
    *count = 0;
    return 0;
}

#define DEFINE_UNSUPPORTED(name)                                                                   \
    int name(void)                                                                                 \
    {                                                                                              \
        return NOT_SUPPORTED;                                                                      \
    }

// PyTorch insists that the last three exist.
DEFINE_UNSUPPORTED(nvmlEventSetCreate)
DEFINE_UNSUPPORTED(nvmlDeviceGetMigMode)
DEFINE_UNSUPPORTED(nvmlDeviceGetTotalEccErrors)
DEFINE_UNSUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
DEFINE_UNSUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
DEFINE_UNSUPPORTED(nvmlDeviceGetGpuFabricInfoV)

#pragma GCC visibility pop
