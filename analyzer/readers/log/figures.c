#include "analyzer/readers/log/figures.h"

#include "analyzer/readers/log/fields.h"

enum {
    HIGHEST_ORDINAL = 4095
};

enum figure {
    REQUESTED,
    TOTAL,
    FREE,
    HELD_BY_PROCESS,
    ALLOCATED, /* these four are PyTorch's allocator's */
    RESERVED,
    RESERVED_UNUSED,
    ALLOWED,
    DEVICE,
    REQUESTED_DEVICE,
    VISIBLE_DEVICES,
};

// clang-format off
#define AFTER(label) PATTERN("(?i)" label " *+(\\d)")
#define BEFORE(label) PATTERN(SIZE_FIELD " ?" label)

/*
 * For each figure, the first row that fits wins. c10/cuda/CUDACachingAllocator.cpp has had three
 * wordings: in PyTorch 1.0 to 1.3, in 1.4 to 2.0, and since.
 */
static struct {
    enum figure figure;
    struct pattern pattern;
} figures[] = {
    {REQUESTED, AFTER("(?:Tried|trying) to allocate(?: more than(?! 1EB))?")},
    {REQUESTED, AFTER("(?:Cannot|failed to) allocate(?: request for)?")},
    {REQUESTED, AFTER("requested (?:buffer of size|bytes of)")},
    {REQUESTED, AFTER("(?:allocating|Requested :|cudaMalloc\\()")},
    {TOTAL, BEFORE("total capacity;")},
    {TOTAL, AFTER("(?:total capaci?ty of|total memory reported:)")},
    {FREE, BEFORE("(?:free;|is free)")},
    {FREE, AFTER("Memory usage:(?= \\d+ bytes free)")},
    {TOTAL, AFTER("bytes free,(?= \\d+ bytes total)")},
    {FREE, AFTER("available memory (?:is only|of)")},
    {HELD_BY_PROCESS, AFTER("(?:this process has|allocated so far:)")},
    {ALLOCATED, BEFORE("(?:already allocated|is allocated by PyTorch)")},
    {RESERVED, BEFORE("reserved in total")},
    {RESERVED_UNUSED, BEFORE("(?:cached\\)|is reserved by PyTorch but)")},
    {ALLOWED, BEFORE("allowed;")},
    {DEVICE, AFTER("(?:\\(|\\. |on )GPU ")},
    {DEVICE, AFTER("(?:device:GPU:|\\(GPU_)")},
    {REQUESTED_DEVICE, AFTER("(?:on CUDA device|device=|cudaSetDevice\\(|GPU id ')")},
    {REQUESTED_DEVICE, AFTER("(?:Invalid device id|device ordinal value \\(|received id is:)")},
    {VISIBLE_DEVICES, AFTER("(?:device_count\\(\\) is|num_gpus=|visible device count is|GPU count is:)")},
};

/* TensorFlow: "with shape[64,256,56,56] and type float". The groups after the first are widths. */
static struct pattern tensor = PATTERN(
    "with shape\\[([\\d, ]*+).*?and type *+(?:(double|int64|complex64)|(half|bfloat16)|(bool|u?int8))?");
static struct pattern dimension = PATTERN("\\d+");
static struct pattern process_share = PATTERN("Process (\\d++) has (\\d)");
static struct pattern host_allocation = PATTERN("^(?:cudaHostAlloc|cudaMallocHost|cudaHostRegister|cuMemHost)");
// clang-format on

static const char *find_figure(const char *message, enum figure figure)
{
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(figures) && !found; i++)
        found = figures[i].figure == figure ? field_in(&figures[i].pattern, message) : NULL;
    return found;
}

static int64_t find_bytes(const char *message, enum figure figure)
{
    return bytes_at(find_figure(message, figure));
}

static int64_t find_ordinal(const char *message, enum figure figure)
{
    int64_t number = number_at(find_figure(message, figure));
    return number <= HIGHEST_ORDINAL ? number : UNKNOWN;
}

static int64_t bytes_of_tensor(const char *message)
{
    struct match match, size;
    if (!pattern_find(&tensor, message, &match))
        return UNKNOWN;
    double bytes = match.group[2].start   ? 8
                   : match.group[3].start ? 2
                   : match.group[4].start ? 1
                                          : 4;
    for (const char *at = match.group[1].start;
         bytes > 0 && bytes < 0x1p54 && pattern_find_in(&dimension, match.group[1], at, &size);
         at = size.group[0].end)
        bytes *= (double)number_at(size.group[0].start);
    return bytes > 0 && bytes < 0x1p54 ? (int64_t)bytes : UNKNOWN;
}

/* NULL if the message is not PyTorch's. */
static const struct allocator_figures *read_allocator(struct arena *arena, const char *message)
{
    int64_t allocated = find_bytes(message, ALLOCATED);
    if (allocated == UNKNOWN)
        return NULL;
    struct allocator_figures *allocator = arena_alloc(arena, sizeof *allocator);
    allocator->allocated_bytes = allocated;
    allocator->limit_bytes = find_bytes(message, ALLOWED);
    allocator->process_bytes = find_bytes(message, HELD_BY_PROCESS);
    allocator->reserved_bytes = find_bytes(message, RESERVED);
    if (allocator->reserved_bytes == UNKNOWN) {
        int64_t unused = find_bytes(message, RESERVED_UNUSED);
        allocator->reserved_bytes = allocated + (unused > 0 ? unused : 0);
    }
    struct match match;
    for (const char *at = message; pattern_find(&process_share, at, &match);
         at = match.group[0].end)
        *LIST_PUSH(arena, &allocator->processes) =
            (struct process_share){number_at(match.group[1].start), bytes_at(match.group[2].start)};
    return allocator;
}

static void read_memory(struct arena *arena, struct failure *failure, const char *message)
{
    failure->requested_bytes = find_bytes(message, REQUESTED);
    if (failure->requested_bytes == UNKNOWN)
        failure->requested_bytes = bytes_of_tensor(message);
    failure->memory.total_bytes = find_bytes(message, TOTAL);
    failure->memory.free_bytes = find_bytes(message, FREE);
    failure->memory.process_bytes = find_bytes(message, HELD_BY_PROCESS);
    failure->device = find_ordinal(message, DEVICE);
    failure->allocator = read_allocator(arena, message);
    failure->host_memory = pattern_find(&host_allocation, failure->call, NULL);
}

static void read_ordinals(struct process *process, struct failure *failure, const char *message)
{
    failure->requested_device = find_ordinal(message, REQUESTED_DEVICE);
    int64_t visible = find_ordinal(message, VISIBLE_DEVICES);
    process->visible_devices = visible != UNKNOWN ? visible : process->visible_devices;
    /* There is no ordinal to correct where there is no GPU at all. */
    if (visible == 0) {
        failure->status = "cudaErrorNoDevice";
        failure->symptom = SYMPTOM_NO_DEVICE;
    }
}

void read_message_figures(struct arena *arena, struct process *process, struct failure *failure,
                          const char *message)
{
    if (failure->symptom == SYMPTOM_NO_MEMORY)
        read_memory(arena, failure, message);
    else if (failure->symptom == SYMPTOM_BAD_ORDINAL)
        read_ordinals(process, failure, message);
}
