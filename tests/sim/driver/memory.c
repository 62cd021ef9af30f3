// Device memory is host memory, counted against a capacity.

#include "tests/sim/driver/memory.h"

#include "tests/sim/ledger.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Larger copies and fills are skipped, so that a test can use gigabytes that the host lacks.
#define LARGEST_TRANSFER (16 * MIB)
#define SMALLEST_MAPPING MIB
#define ALIGNMENT 512
#define FREED ((uintptr_t)1)

struct allocation {
    atomic_uintptr_t address; // 0 in a slot that was never used
    size_t bytes;
    struct origin origin;
};

static struct allocation allocations[1 << 17];
static struct usage private_usage, *usage = &private_usage;

void memory_open_ledger(void)
{
    usage = ledger_open() ?: usage;
}

static size_t free_beside(const struct gpu *gpu, size_t used)
{
    for (int i = 0; i < hardware.other_count; i++) {
        const struct other_process *other = &hardware.others[i];
        if (other->gpu == gpu->index && (!*other->arrival || getenv(other->arrival)))
            used += other->bytes;
    }
    struct holder holders[MAX_HOLDERS];
    for (size_t i = 0, count = ledger_holders(gpu, holders); i < count; i++)
        used += holders[i].pid == getpid() ? 0 : holders[i].bytes;
    return used < gpu->capacity ? gpu->capacity - used : 0;
}

size_t memory_free(const struct gpu *gpu)
{
    return free_beside(gpu, usage->bytes[gpu->index]);
}

bool memory_reserve_free(const struct gpu *gpu, size_t bytes)
{
    size_t used = usage->bytes[gpu->index];
    do {
        if (bytes > free_beside(gpu, used))
            return false;
    } while (!atomic_compare_exchange_weak(&usage->bytes[gpu->index], &used, used + bytes));
    return true;
}

// The driver takes back what this process's pools keep unused before it refuses a request.
bool memory_reserve(const struct gpu *gpu, size_t bytes)
{
    return memory_reserve_free(gpu, bytes) ||
           (pools_give_up(gpu) && memory_reserve_free(gpu, bytes));
}

void memory_unreserve(const struct gpu *gpu, size_t bytes)
{
    usage->bytes[gpu->index] -= bytes;
}

static struct allocation *probe(const void *pointer, size_t attempt)
{
    size_t hash = (uintptr_t)pointer * 0x9E3779B97F4A7C15U >> 40;
    return &allocations[(hash + attempt) % COUNT_OF(allocations)];
}

static bool remember(void *pointer, size_t bytes, struct origin origin)
{
    for (size_t attempt = 0; attempt < COUNT_OF(allocations); attempt++) {
        struct allocation *slot = probe(pointer, attempt);
        uintptr_t seen = slot->address;
        if (seen <= FREED &&
            atomic_compare_exchange_strong(&slot->address, &seen, (uintptr_t)pointer)) {
            slot->bytes = bytes;
            slot->origin = origin;
            return true;
        }
    }
    return false;
}

static struct allocation *find_by_start(const void *pointer)
{
    for (size_t attempt = 0; attempt < COUNT_OF(allocations); attempt++) {
        struct allocation *slot = probe(pointer, attempt);
        if (!slot->address || slot->address == (uintptr_t)pointer)
            return slot->address ? slot : NULL;
    }
    return NULL;
}

static const struct allocation *find_containing(const void *pointer)
{
    const struct allocation *slot = find_by_start(pointer);
    for (size_t i = 0; !slot && i < COUNT_OF(allocations); i++)
        if (allocations[i].address > FREED &&
            (uintptr_t)pointer - allocations[i].address < allocations[i].bytes)
            slot = &allocations[i];
    return slot;
}

static void *take_block(size_t bytes)
{
    void *block;
    if (bytes < SMALLEST_MAPPING)
        return posix_memalign(&block, ALIGNMENT, bytes) ? NULL : memset(block, 0, bytes);
    block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static bool charge(struct origin origin, size_t bytes)
{
    if (origin.pool)
        return pool_take(origin.pool, bytes);
    return !origin.context || origin.managed || memory_reserve(origin.context->gpu, bytes);
}

static void return_block(void *block, size_t bytes, struct origin origin)
{
    if (bytes < SMALLEST_MAPPING)
        free(block);
    else if (block)
        munmap(block, bytes);
    if (origin.pool)
        pool_return(origin.pool, bytes);
    else if (origin.context && !origin.managed)
        memory_unreserve(origin.context->gpu, bytes);
}

int memory_allocate(void **pointer, size_t bytes, struct origin origin)
{
    TRY(context_status());
    if (!pointer || !bytes)
        return CU_INVALID_VALUE;
    if (!charge(origin, bytes))
        return CU_OUT_OF_MEMORY;
    void *block = take_block(bytes);
    if (!block || !remember(block, bytes, origin)) {
        return_block(block, bytes, origin);
        return CU_OUT_OF_MEMORY;
    }
    *pointer = block;
    return 0;
}

static int allocate(void **pointer, size_t bytes, const struct context *context)
{
    return memory_allocate(pointer, bytes, (struct origin){.context = context});
}

static void give_back(struct allocation *slot)
{
    size_t bytes = slot->bytes;
    struct origin origin = slot->origin;
    return_block((void *)atomic_exchange(&slot->address, FREED), bytes, origin);
}

int memory_release(void *pointer)
{
    TRY(context_status());
    struct allocation *slot = pointer ? find_by_start(pointer) : NULL;
    if (slot)
        give_back(slot);
    return slot || !pointer ? 0 : CU_INVALID_VALUE;
}

void memory_release_all(const struct context *context)
{
    for (struct allocation *slot = allocations; slot < allocations + COUNT_OF(allocations); slot++)
        if (slot->address > FREED && slot->origin.context == context && !slot->origin.pool)
            give_back(slot);
}

// Driver 580 allows this during a capture. Older ones may not, so the stand-in is strict.
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    TRY(INJECTED());
    TRY(logged(__func__, context_status()));
    TRY(capture_check_unsafe_call());
    const struct gpu *gpu = current_context->gpu;
    if (free_bytes)
        *free_bytes = memory_free(gpu);
    if (total_bytes)
        *total_bytes = gpu->capacity;
    return 0;
}

int cuMemAlloc_v2(void **pointer, size_t bytes)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(capture_check_unsafe_call());
    return logged(__func__, allocate(pointer, bytes, current_context));
}

int cuMemAllocPitch_v2(void **pointer, size_t *pitch, size_t width, size_t height, unsigned element)
{
    size_t row = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    TRY(INJECTED(.bytes = row * height));
    TRY(capture_check_unsafe_call());
    TRY(allocate(pitch ? pointer : NULL, row * height, current_context));
    *pitch = row;
    return 0;
}

// Pages come to the GPU only as kernels touch them, and the kernels here touch nothing.
int cuMemAllocManaged(void **pointer, size_t bytes, unsigned flags)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(capture_check_unsafe_call());
    return memory_allocate(pointer, bytes, (struct origin){current_context, .managed = true});
}

int cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(capture_check_unsafe_call());
    return allocate(pointer, bytes, NULL);
}

int cuMemFree_v2(void *pointer)
{
    TRY(INJECTED());
    TRY(capture_check_unsafe_call());
    return memory_release(pointer);
}

int cuMemFreeHost(void *pointer)
{
    TRY(INJECTED());
    return memory_release(pointer);
}

int cuPointerGetAttribute(void *value, int attribute, const void *pointer)
{
    TRY(INJECTED());
    struct origin origin = {0};
    if (!mapping_covers(pointer, &origin.context)) {
        const struct allocation *slot = find_containing(pointer);
        if (!slot)
            return CU_INVALID_VALUE;
        origin = slot->origin;
    }
    if (attribute == CU_POINTER_MEMORY_TYPE)
        *(int *)value = origin.context ? CU_MEMORY_DEVICE : CU_MEMORY_HOST;
    else if (attribute == CU_POINTER_DEVICE_ORDINAL)
        *(int *)value = origin.context ? origin.context->ordinal : 0;
    else if (attribute == CU_POINTER_DEVICE_POINTER)
        *(const void **)value = pointer;
    else
        return CU_NOT_SUPPORTED;
    return 0;
}

static int copy(void *to, const void *from, size_t bytes)
{
    if (bytes && (!to || !from))
        return CU_INVALID_VALUE;
    if (bytes && bytes <= LARGEST_TRANSFER)
        memmove(to, from, bytes);
    return 0;
}

int cuMemcpy(void *to, const void *from, size_t bytes)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(capture_check_unsafe_call());
    TRY(stream_wait(NULL));
    return copy(to, from, bytes);
}

static bool is_pageable(const void *pointer)
{
    return !find_containing(pointer);
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(context_status());
    bool moves = to && from && bytes && bytes <= LARGEST_TRANSFER;
    if (capture_holds(stream) || (moves && queue_copy(stream, to, from, bytes, is_pageable)))
        return 0;
    return copy(to, from, bytes);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    return cuMemcpyAsync(to, from, bytes, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    return cuMemcpyAsync(to, from, bytes, stream);
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    return cuMemcpyAsync(to, from, bytes, stream);
}

int cuMemsetD32Async(void *to, unsigned value, size_t count, void *stream)
{
    TRY(INJECTED(.bytes = count * sizeof value));
    TRY(context_status());
    if (count && (!to || (uintptr_t)to % sizeof value))
        return CU_INVALID_VALUE;
    if (count <= LARGEST_TRANSFER / sizeof value && !capture_holds(stream))
        for (size_t i = 0; i < count; i++)
            ((unsigned *)to)[i] = value;
    return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream)
{
    TRY(INJECTED(.bytes = bytes));
    TRY(context_status());
    if (bytes && !to)
        return CU_INVALID_VALUE;
    if (bytes && bytes <= LARGEST_TRANSFER && !capture_holds(stream))
        memset(to, value, bytes);
    return 0;
}
