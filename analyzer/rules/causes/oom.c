#include "analyzer/rules/advice.h"
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/causes/oom_kinds.h"

#define AMPLE_BYTES GIB

static struct finding *propose_oom(struct rule_context *context, enum weight weight)
{
    struct finding *finding =
        propose(context, FINDING_GPU_FULL, weight, GPU_FULL, name_gpu(context));
    advise_against_toolkit(finding, context);
    return finding;
}

/* As PyTorch's allocator was asked, whatever it then asked of CUDA; or UNKNOWN. */
static int64_t whole_request(const struct failure *failure)
{
    return failure->memory_table ? failure->memory_table->requested_bytes : UNKNOWN;
}

static void explain_refusal(struct rule_context *context, const struct memory_picture *memory)
{
    const struct failure *failure = context->failure;
    const struct inner_failure *inner = context->root.inner;
    bool sized = memory->requested != UNKNOWN;
    /* A bare "out of memory" has also come of pinned host memory and of address-space limits. */
    struct finding *finding = propose_oom(
        context, !inner && (sized || context->observed) ? WEIGHT_CERTAIN : WEIGHT_STRONG);
    if (inner)
        because(finding, REFUSED_INSIDE, memory->requested, failure->call, inner->call,
                inner->status);
    else if (sized || context->observed)
        because(finding, ALLOCATION_REFUSED, memory->requested,
                sized && memory->fresh ? memory->free : UNKNOWN);
    /* PyTorch's expandable segments are made of such pieces, whatever the tensor's size. */
    if (failure_is(failure, ROLE_ALLOCATES_PIECES) && whole_request(failure) == UNKNOWN)
        because(finding, PIECE_BY_PIECE, failure->call);
    if (context->process->traced && failure->python.count && !context->output->lines &&
        !context->run->facts->commands.count)
        leave_unchecked(context, MAY_BE_CAUGHT);
    name_oom_kind(finding, context, memory,
                  inner || failure_is(failure, ROLE_CUDNN_STATUS) ||
                      (!sized && failure_is(failure, ROLE_DRIVER_STATUS)));
}

static bool is_scarce(const struct memory_picture *memory)
{
    return memory->free != UNKNOWN && memory->free < SCARCE_BYTES &&
           (memory->total <= 0 || memory->free < memory->total / 8);
}

static bool names_allocation(enum symptom symptom)
{
    return symptom == SYMPTOM_DNN_ALLOC || symptom == SYMPTOM_BLAS_ALLOC;
}

static enum weight weigh_circumstances(const struct rule_context *context,
                                       const struct memory_picture *memory)
{
    enum symptom symptom = context->root.symptom;
    bool named = names_allocation(symptom);
    bool at_handle = named || symptom == SYMPTOM_BLAS_INIT || symptom == SYMPTOM_DNN_INIT ||
                     failure_is(context->failure, ROLE_CREATES_HANDLE);
    /* With its context alive, the failure is no earlier kernel's doing. */
    bool no_fault = context->failure->context == CONTEXT_ALIVE || preallocates(context);
    if (is_scarce(memory))
        return named || (at_handle && much_is_held_outside(memory)) ? WEIGHT_LIKELY
                                                                    : WEIGHT_POSSIBLE;
    if (context->ruled_out[CAUSE_OOM])
        return named ? WEIGHT_POSSIBLE : WEIGHT_NONE;
    if (symptom == SYMPTOM_DNN_ALLOC || (named && no_fault))
        return WEIGHT_LIKELY;
    if (log_shows(context, SYMPTOM_MEMORY_PRESSURE))
        return WEIGHT_POSSIBLE;
    return at_handle && preallocates(context) && symptom != SYMPTOM_DNN_INIT ? WEIGHT_CANDIDATE
                                                                             : WEIGHT_NONE;
}

/* The failure itself is no refused allocation, so the case rests on the circumstances. */
static void explain_disguise(struct rule_context *context, const struct memory_picture *memory)
{
    bool refusal_logged = !context->observed && log_shows(context, SYMPTOM_NO_MEMORY);
    enum weight weight = refusal_logged ? WEIGHT_STRONG : weigh_circumstances(context, memory);
    if (weight == WEIGHT_NONE)
        return;
    struct finding *finding = propose_oom(context, weight);
    if (is_scarce(memory))
        because(finding, LITTLE_FREE, memory->free);
    if (names_allocation(context->root.symptom))
        because(finding, STATUS_MEANS_ALLOCATION, context->root.status);
    quote_log(finding, context, refusal_logged ? SYMPTOM_NO_MEMORY : SYMPTOM_MEMORY_PRESSURE);
    name_oom_kind(finding, context, memory, true);
}

static void explain_host_memory(struct rule_context *context)
{
    struct finding *finding = propose(context, FINDING_HOST_MEMORY, WEIGHT_LIKELY, HOST_MEMORY);
    advise(finding, PIN_LESS);
    advise_against(finding, SKIP_LARGER_GPU);
}

/* A size that came of another collective's data is a random number. */
static bool size_is_garbage(const struct rule_context *context, const struct memory_picture *memory)
{
    return failure_is(context->failure, ROLE_EXCHANGES_OBJECTS) &&
           (failure_is(context->failure, ROLE_ASKS_FOR_EXABYTE) ||
            (memory->total > 0 && memory->requested > memory->total));
}

static void explain_garbage_size(struct rule_context *context, const struct memory_picture *memory)
{
    struct finding *finding =
        propose(context, FINDING_DIFFERENT_CALL, WEIGHT_LIKELY, GARBAGE_SIZE, memory->requested);
    advise(finding, SAME_CALLS_ON_ALL, NULL);
    advise(finding, CHECK_EACH_CALL);
}

void explain_oom(struct rule_context *context)
{
    struct memory_picture memory = *context->memory;
    if (context->root.symptom == SYMPTOM_NO_MEMORY) {
        if (whole_request(context->failure) > memory.requested)
            memory.requested = whole_request(context->failure);
        if (size_is_garbage(context, &memory))
            explain_garbage_size(context, &memory);
        else
            explain_refusal(context, &memory);
    } else if (context->root.symptom == SYMPTOM_NO_HOST_MEMORY) {
        explain_host_memory(context);
    } else {
        int64_t workspace = context->failure->shapes.workspace_bytes;
        if (memory.fresh && memory.free >= AMPLE_BYTES && memory.free - AMPLE_BYTES >= workspace)
            rule_out(context, CAUSE_OOM, MEMORY_WAS_FREE, memory.free);
        if (symptom_has(context->root.symptom, HIDES_OOM))
            explain_disguise(context, &memory);
    }
}

void check_oom(struct rule_context *context)
{
    struct memory_picture memory = *context->memory;
    if (memory.free == UNKNOWN || memory.total <= 0)
        return;
    if (memory.free >= memory.total / 4) {
        rule_out(context, CAUSE_OOM, MEMORY_IS_FREE, memory.free, name_gpu(context));
        return;
    }
    memory.outside = memory.total - memory.free;
    blame_other_processes(propose_oom(context, WEIGHT_POSSIBLE), context, &memory);
}
