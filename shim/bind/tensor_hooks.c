#include "shim/bind/tensor_hooks.h"

#include "shim/base/settings.h"
#include "shim/base/stack.h"
#include "shim/bind/patch_object.h"
#include "shim/capture/modules.h"
#include "shim/record/memory_tables.h"
#include "shim/record/session.h"
#include "shim/state/tensors.h"

/*
 * From c10/core/Allocator.h. A c10::Device is a type and an index in one register, of 8 bits each
 * wherever there are totals. Without totals they have 16 bits each up to 1.7, and then 8.
 */
typedef void usage_report(void *address, int64_t bytes, int64_t allocated, int64_t reserved,
                          uint64_t device);
typedef void brief_usage_report(void *block, int64_t bytes, uint64_t device);
typedef void refusal_report(int64_t bytes, int64_t allocated, int64_t reserved, uint64_t device);

enum {
    DEVICE_TYPE_CUDA = 1
};

enum hook {
    HOOK_USAGE,
    HOOK_BRIEF_USAGE,
    HOOK_REFUSAL,
    HOOK_COUNT
};

/* A name fixes the signature, so a release that changes one is simply not hooked. */
static const struct import {
    uint8_t hook;
    char symbol[63];
} imports[] = {
    {HOOK_USAGE, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"},
    {HOOK_USAGE, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"},
    {HOOK_BRIEF_USAGE, "_ZN3c1027reportMemoryUsageToProfilerEPvlNS_6DeviceE"},
    {HOOK_REFUSAL, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"},
    {HOOK_REFUSAL, "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"},
};

static const char allocator_file[] = "libc10_cuda.so";

OFTEN_READ static void *_Atomic targets[HOOK_COUNT];
static _Atomic bool installed[HOOK_COUNT];
static _Atomic uintptr_t allocator_low, allocator_span;

HOT int index_of(uint64_t device)
{
    return (uint8_t)device == DEVICE_TYPE_CUDA ? (int8_t)(device >> 8) : UNKNOWN;
}

/* A forked child frees its parent's tensors too, and has no table. */
HOT void note_usage(int device, uintptr_t address, int64_t bytes, int64_t allocated,
                    int64_t reserved)
{
    if (unlikely(!ACQUIRE(session_started)))
        return;
    if (bytes > 0) {
        if (unlikely(!self.slot))
            WITH_STACK(thread_begin);
        self.refusals.count = 0;
        if (likely(live_device(device)))
            tensor_allocated(device, address, bytes, allocated, reserved);
    } else if (likely(bytes && live_device(device))) {
        tensor_freed(device, address, -bytes, allocated, reserved);
    }
}

OFTEN_RUN static void hear_usage(void *address, int64_t bytes, int64_t allocated, int64_t reserved,
                                 uint64_t device)
{
    note_usage(index_of(device), (uintptr_t)address, bytes, allocated, reserved);
    ((usage_report *)ACQUIRE(targets[HOOK_USAGE]))(address, bytes, allocated, reserved, device);
}

/* These releases name a tensor by their own record of it, which is made to look like an address. */
static void hear_brief_usage(void *block, int64_t bytes, uint64_t device)
{
    /* In the wide form the second byte is 0, and the narrow form has nothing above it. */
    int index = index_of(device) ? index_of(device) : (int16_t)(device >> 16);
    note_usage(index, (uintptr_t)block * TENSOR_ALIGNMENT, bytes, UNKNOWN, UNKNOWN);
    ((brief_usage_report *)ACQUIRE(targets[HOOK_BRIEF_USAGE]))(block, bytes, device);
}

static void hear_refusal(int64_t bytes, int64_t allocated, int64_t reserved, uint64_t device)
{
    struct refusal refusal = {index_of(device), bytes, allocated, reserved,
                              __builtin_return_address(0)};
    if (ACQUIRE(session_started) && refusal.device >= 0)
        WITH_STACK(memory_tables_at_refusal, &refusal);
    ((refusal_report *)ACQUIRE(targets[HOOK_REFUSAL]))(bytes, allocated, reserved, device);
}

struct installation {
    struct object object;
    const struct import *import;
    struct slot_pages pages;
};

static void hook_slot(void *context, const struct slot *slot)
{
    struct installation *installation = context;
    enum hook hook = installation->import->hook;
    void *listener = hook == HOOK_USAGE         ? (void *)hear_usage
                     : hook == HOOK_BRIEF_USAGE ? (void *)hear_brief_usage
                                                : (void *)hear_refusal;
    void *value = LOAD(*slot->place);
    if (value == listener)
        return;
    void *target = patch_target(installation->object, slot, installation->import->symbol, value);
    if (!target || (LOAD(targets[hook]) && LOAD(targets[hook]) != target))
        return;
    PUBLISH(targets[hook], target);
    if (slot_replace(slot, value, listener, &installation->pages))
        STORE(installed[hook], true);
}

void tensor_hooks_install(const struct link_map *map)
{
    if (!same_text(file_name_of(map->l_name), allocator_file) || !settings_tensors())
        return;
    struct installation installation = {.object = object_at(map->l_ld)};
    /* A second copy of PyTorch would have totals of its own. */
    if (!installation.object.map ||
        (LOAD(allocator_low) && LOAD(allocator_low) != installation.object.low))
        return;
    STORE(allocator_low, installation.object.low);
    STORE(allocator_span, installation.object.span);
    for (size_t i = 0; i < COUNT_OF(imports); i++) {
        installation.import = &imports[i];
        slots_named(map, imports[i].symbol, hook_slot, &installation);
    }
}

static bool hears_usage(void)
{
    return LOAD(installed[HOOK_USAGE]) || LOAD(installed[HOOK_BRIEF_USAGE]);
}

bool tensor_hooks_cover(const void *address)
{
    return hears_usage() && (uintptr_t)address - LOAD(allocator_low) < LOAD(allocator_span);
}

bool tensor_hooks_hear_refusals(void)
{
    return LOAD(installed[HOOK_REFUSAL]);
}

enum tensor_gap tensor_hooks_gap(void)
{
    if (!settings_tensors())
        return TENSORS_OFF;
    for (size_t i = 0; !hears_usage() && i < modules_count(); i++)
        if (same_text(file_name_of(module_number(i)->path), allocator_file))
            return TENSORS_UNPATCHED;
    return TENSORS_NO_GAP;
}
