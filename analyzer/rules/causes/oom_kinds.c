#include "analyzer/rules/causes/oom_kinds.h"

#include "analyzer/rules/causes/oom_lines.h"

/* pytorch/pytorch#86493 */
#define LARGE_CONTEXT_BYTES (850 * MIB)

/* More launches than one pass through a large model makes. */
#define MANY_STEPS_OF_WORK 50000
#define MANY_ENLARGEMENTS 16

bool preallocates(const struct rule_context *context)
{
    const struct framework *framework = context->setup.framework;
    const char *variable = framework->preallocation.variable;
    return variable &&
           !text_equals(process_setting(context->process, variable), framework->preallocation.off);
}

/* On a small GPU, the process's own context can be most of what is in use. */
static bool is_much(const struct memory_picture *memory, int64_t bytes)
{
    return (bytes >= memory->total / 2 && bytes >= LARGE_CONTEXT_BYTES) ||
           (bytes >= memory->total / 5 && bytes >= 2 * GIB);
}

static bool named_holders_hold_much(const struct memory_picture *memory)
{
    return memory->foreign >= memory->total / 4 ||
           (memory->foreign >= memory->total / 10 &&
            memory->foreign >= memory->requested - memory->free && memory->foreign >= GIB);
}

bool much_is_held_outside(const struct memory_picture *memory)
{
    if (memory->total <= 0)
        return false;
    if (named_holders_hold_much(memory))
        return true;
    return !(memory->holders_known && memory->foreign + memory->sibling > 0) &&
           is_much(memory, memory->outside - memory->uncounted);
}

static void advise_free_gpu(struct finding *finding, const struct rule_context *context,
                            const struct memory_picture *memory)
{
    const struct gpu *own = context->setup.gpu, *best = NULL;
    int64_t needed = (memory->own > 0 ? memory->own : 0) + memory->requested;
    if (own && context->setup.snapshot)
        LIST_EACH (gpu, &context->setup.snapshot->gpus)
            if (gpu != own && !gpu->lost && gpu->free_bytes > needed &&
                gpu->free_bytes > gpu->total_bytes / 2 &&
                (!best || gpu->free_bytes > best->free_bytes))
                best = gpu;
    if (!best)
        return;
    /* CUDA numbers GPUs fastest first, and nvidia-smi by bus: they agree only for equal GPUs. */
    if (!best->uuid || (!best->mig_instance && text_equals(best->name, own->name)))
        advise(finding, USE_GPU_BY_INDEX, best->index, best->free_bytes);
    else
        advise(finding, USE_GPU_BY_UUID, best->uuid, best->index, best->free_bytes);
}

static void leave_holders_unchecked(struct rule_context *context)
{
    if (context->run->facts->commands.count)
        leave_unchecked(context, HOLDERS_NOT_LISTED);
    else
        leave_unchecked(context, HOLDERS);
}

void blame_other_processes(struct finding *finding, struct rule_context *context,
                           const struct memory_picture *memory)
{
    const struct gpu_holder *largest = &memory->largest;
    int64_t held = memory->foreign ? memory->foreign : memory->outside;
    const struct message *holder =
        memory->foreign ? SAY(context->arena, HOLDER, largest->pid, largest->name, largest->user)
                        : NULL;
    if (held > memory->total / 2)
        restate(finding, FINDING_OTHER_PROCESS, OTHERS_HOLD_MOST, name_gpu(context), holder);
    else
        restate(finding, FINDING_OTHER_PROCESS, OTHERS_HOLD_MUCH, name_gpu(context), holder);
    advise_free_gpu(finding, context, memory);
    if (holder) {
        because(finding, HOLDER_HOLDS, holder, largest->used_bytes);
        advise(finding, WAIT_FOR_HOLDER, holder);
        return;
    }
    because(finding, HELD_OUTSIDE, held);
    if (is_much(memory, memory->taken_first))
        because(finding, TAKEN_FIRST, memory->taken_first);
    advise(finding, FIND_HOLDER);
    leave_holders_unchecked(context);
}

/* Memory that was not counted belongs to nobody, until a holder is named or the job's share is
 * known. */
static bool outside_is_others(const struct memory_picture *memory)
{
    bool taken_first = is_much(memory, memory->taken_first) && !memory->incomplete;
    return named_holders_hold_much(memory) || memory->own_confirmed || taken_first;
}

static void blame_nobody(struct finding *finding, struct rule_context *context,
                         const struct memory_picture *memory)
{
    int64_t bytes = memory->contradicted ? UNKNOWN : memory->outside - memory->uncounted;
    if (bytes == UNKNOWN)
        restate(finding, FINDING_UNACCOUNTED, FILLED_UNSEEN, name_gpu(context));
    else if (memory->incomplete)
        restate(finding, FINDING_UNACCOUNTED, UNACCOUNTED, bytes, name_gpu(context));
    else
        restate(finding, FINDING_UNACCOUNTED, UNACCOUNTED_PERHAPS_OTHERS, bytes, name_gpu(context));
    because(finding, MAY_BE_ANYONES);
    advise(finding, WATCH_HOLDERS);
    advise(finding, IF_OWN_LOWER_BATCH);
    leave_holders_unchecked(context);
}

static void blame_siblings(struct finding *finding, const struct rule_context *context,
                           const struct memory_picture *memory)
{
    restate(finding, FINDING_SHARED_GPU, SHARED_GPU, memory->siblings + 1, name_gpu(context));
    advise(finding, ONE_GPU_EACH);
}

static void blame_request(struct finding *finding, const struct rule_context *context,
                          const struct memory_picture *memory)
{
    restate(finding, FINDING_TOO_LARGE, REQUEST_TOO_LARGE, memory->requested, name_gpu(context));
    finding->line_is_cause = true;
    advise(finding, CHECK_HUGE_TENSOR);
    advise_shrinking(finding, context);
    advise_against(finding, SKIP_FREEING, memory->total);
}

static void blame_own_limit(struct finding *finding, const struct rule_context *context,
                            int64_t limit)
{
    restate(finding, FINDING_OWN_LIMIT, OWN_LIMIT, limit, name_gpu(context));
    advise(finding, RAISE_FRACTION);
    advise_shrinking(finding, context);
}

static void blame_hidden_limit(struct finding *finding, const struct rule_context *context)
{
    finding->weight = lighter(finding->weight, WEIGHT_LIKELY);
    restate(finding, FINDING_REFUSED_WITH_ROOM, REFUSED_WITH_ROOM);
    advise(finding, LOOK_FOR_CAP);
    advise_shrinking(finding, context);
}

static void blame_preallocation(struct finding *finding, const struct rule_context *context)
{
    restate(finding, FINDING_PREALLOCATION, PREALLOCATION, context->setup.framework->name,
            name_gpu(context));
    add_advice(finding, framework_says(context, ADVICE_PREALLOCATION));
    advise(finding, CHECK_NOTEBOOKS);
    advise_against(finding, SKIP_BATCH_FOR_PREALLOCATION);
}

static bool blame_fragmentation(struct finding *finding, const struct rule_context *context,
                                const struct memory_picture *memory)
{
    const struct allocator_figures *allocator = memory->allocator;
    if (!allocator || allocator->allocated_bytes == UNKNOWN || memory->requested <= 0 ||
        failure_is(context->failure, ROLE_ALLOCATES_PIECES))
        return false;
    int64_t unused = allocator->reserved_bytes - allocator->allocated_bytes;
    if (unused < memory->total / 10 ||
        unused + (memory->free > 0 ? memory->free : 0) < memory->requested)
        return false;
    restate(finding, FINDING_FRAGMENTATION, FRAGMENTATION);
    because(finding, RESERVED_UNUSED, unused);
    add_advice(finding, framework_says(context, ADVICE_FRAGMENTATION));
    advise(finding, KEEP_SIZES);
    return true;
}

/* NULL unless it rose in many small steps. A model that loads also grows, but at once and before
 * any work. */
static const struct message *describe_growth(const struct rule_context *context,
                                             const struct memory_picture *memory)
{
    const struct device *device = context->setup.device;
    int64_t work = context->failure->work;
    if (!device || device->history.count < 6 || (work != UNKNOWN && work < 6))
        return NULL;
    const struct memory_point *first = &device->history.items[device->history.count / 4];
    const struct memory_point *last = &device->history.items[device->history.count - 1];
    int64_t rises = 0, falls = 0, largest = 0, growth = last->live_bytes - first->live_bytes;
    for (const struct memory_point *point = first; point < last; point++) {
        int64_t step = point[1].live_bytes - point[0].live_bytes;
        rises += step > 0;
        falls += step < 0;
        largest = step > largest ? step : largest;
    }
    if (rises < 4 || falls > rises / 4 || largest > growth / 2 || growth < memory->own / 4)
        return NULL;
    return SAY(context->arena, STEADY_GROWTH, first->live_bytes, last->live_bytes,
               last->time - first->time);
}

static const struct message *where_to_look_for_leak(const struct rule_context *context)
{
    if (context->setup.framework->flags & DETACHES)
        return SAY(context->arena, FIND_LEAK);
    return SAY(context->arena, FIND_KEPT_ARRAYS, NULL);
}

/* A pool hides the job's steps, and grows alike for a leak and for tensors that lengthen. */
static bool blame_pool_growth(struct finding *finding, const struct rule_context *context)
{
    const struct memory_lines *lines = context->memory_lines;
    if (!pool_hides_lines(context) || lines->growth.steps < MANY_ENLARGEMENTS ||
        lines->growth.bytes < lines->bytes / 2)
        return false;
    restate(finding, FINDING_GPU_FULL, POOL_FILLED, context->setup.framework->name,
            name_gpu(context));
    because(finding, POOL_GREW, lines->growth.bytes);
    advise(finding, IF_STEPS_PASSED, where_to_look_for_leak(context));
    advise_shrinking(finding, context);
    return true;
}

static bool blame_growth(struct finding *finding, const struct rule_context *context,
                         const struct memory_picture *memory)
{
    const struct failure *failure = context->failure;
    const struct message *growth = describe_growth(context, memory);
    if (!growth)
        return false;
    add_evidence(finding, growth);
    const struct message *find_leak = where_to_look_for_leak(context);
    /* Memory also grows layer by layer, as a model is built or within one pass through it. */
    bool many_steps = failure->work >= MANY_STEPS_OF_WORK;
    if (!many_steps && (failure_is(failure, ROLE_IN_MODEL) || failure->shapes.tensors.count)) {
        advise_shrinking(finding, context);
        advise(finding, IF_STEPS_PASSED, find_leak);
        return true;
    }
    restate(finding, FINDING_LEAK, LEAK);
    add_advice(finding, find_leak);
    if (many_steps)
        advise_against(finding, SKIP_BATCH_FOR_LEAK);
    return true;
}

static void blame_size(struct finding *finding, const struct rule_context *context,
                       const struct memory_picture *memory, bool in_library)
{
    if (memory->total > 0 && memory->requested >= memory->total / 2)
        restate(finding, FINDING_TOO_LARGE, REQUEST_TOO_LARGE_FOR_REST, memory->requested,
                name_gpu(context));
    else if (in_library && context->root.inner)
        restate(finding, FINDING_NO_ROOM_FOR_LIBRARY, NO_ROOM_FOR_LIBRARY, context->failure->call);
    advise_shrinking(finding, context);
    if (memory->outside == UNKNOWN && !memory->holders_known)
        advise(finding, CHECK_OTHER_PROCESSES);
    /* Only the allocator's own message shows that it was the allocator that gave up. */
    if (!in_library && (context->observed || memory->requested != UNKNOWN) &&
        !failure_is(context->failure, ROLE_IN_NCCL))
        add_skip(finding, framework_says(context, ADVICE_SKIP_EMPTYING));
}

/* False if the job itself holds the GPU. */
static bool blame_outsiders(struct finding *finding, struct rule_context *context,
                            const struct memory_picture *memory)
{
    bool much_outside = much_is_held_outside(memory);
    if (memory->total > 0 && memory->sibling >= memory->total / 4)
        blame_siblings(finding, context, memory);
    else if (much_outside && outside_is_others(memory))
        blame_other_processes(finding, context, memory);
    else if (much_outside || memory->contradicted)
        blame_nobody(finding, context, memory);
    else
        return false;
    return true;
}

static bool is_sized(const struct memory_picture *memory)
{
    return memory->requested != UNKNOWN && memory->total > 0;
}

static bool exceeds_gpu(const struct memory_picture *memory)
{
    return is_sized(memory) && memory->requested > memory->total;
}

/* The limit that the job set for itself, if that refused it; or 0. UNKNOWN if no log gives it. */
static int64_t limit_reached(const struct rule_context *context,
                             const struct memory_picture *memory)
{
    if (!is_sized(memory) || memory->free < memory->requested)
        return 0;
    if (memory->allocator && memory->allocator->limit_bytes > 0)
        return memory->allocator->limit_bytes;
    return memory->fresh && failure_is(context->failure, ROLE_REFUSED_BY_ALLOCATOR) ? UNKNOWN : 0;
}

static bool was_refused_with_room(const struct memory_picture *memory)
{
    return is_sized(memory) && memory->fresh && memory->free - SCARCE_BYTES > memory->requested;
}

static void blame_job_itself(struct finding *finding, struct rule_context *context,
                             const struct memory_picture *memory, bool in_library)
{
    bool holds_most = memory->own == UNKNOWN || memory->own >= memory->total / 3 * 2;
    if (in_library && preallocates(context) && holds_most)
        blame_preallocation(finding, context);
    else if (blame_fragmentation(finding, context, memory) ||
             blame_growth(finding, context, memory) || blame_pool_growth(finding, context))
        return;
    else if (was_refused_with_room(memory))
        blame_hidden_limit(finding, context);
    else
        blame_size(finding, context, memory, in_library);
}

static void name_by_totals(struct finding *finding, struct rule_context *context,
                           const struct memory_picture *memory, bool in_library)
{
    if (exceeds_gpu(memory))
        blame_request(finding, context, memory);
    else if (limit_reached(context, memory))
        blame_own_limit(finding, context, limit_reached(context, memory));
    else if (!blame_outsiders(finding, context, memory))
        blame_job_itself(finding, context, memory, in_library);
}

/* Steps as large as this one have passed, so something outside the job's tensors has grown. */
static void blame_lost_room(struct finding *finding, struct rule_context *context,
                            const struct memory_picture *memory, int64_t lost)
{
    if (memory->foreign >= lost)
        blame_other_processes(finding, context, memory);
    else if (memory->sibling >= lost)
        blame_siblings(finding, context, memory);
    else
        blame_nobody(finding, context, memory);
}

static void name_under_limit(struct finding *finding, struct rule_context *context,
                             const struct memory_picture *memory,
                             const struct memory_change *change)
{
    int64_t limit = limit_reached(context, memory);
    if (!blame_change(finding, context, memory, change)) {
        if (limit)
            blame_own_limit(finding, context, limit);
        else
            blame_hidden_limit(finding, context);
    } else if (limit) {
        because(finding, OWN_LIMIT, limit, name_gpu(context));
        advise(finding, RAISE_FRACTION);
    } else {
        finding->weight = lighter(finding->weight, WEIGHT_LIKELY);
        because(finding, REFUSED_WITH_ROOM);
        advise(finding, LOOK_FOR_CAP);
    }
}

/* One position with most of the memory in many tensors: a repeated layer, or a loop not seen. */
static void allow_for_unseen_steps(struct finding *finding, const struct rule_context *context,
                                   const struct memory_picture *memory,
                                   const struct memory_change *change)
{
    const int64_t more_than_layers = 32;
    const struct memory_line *largest = change->lines->table->lines.items;
    if (change->steps || largest->part != PART_ACTIVATIONS || largest->tensors < more_than_layers ||
        largest->bytes < change->lines->bytes / 2)
        return;
    add_evidence(finding, describe_growth(context, memory));
    advise(finding, IF_STEPS_PASSED, where_to_look_for_leak(context));
}

static void name_by_lines(struct finding *finding, struct rule_context *context,
                          const struct memory_picture *memory, const struct memory_change *change,
                          bool in_library)
{
    if (exceeds_gpu(memory)) {
        if (!blame_change(finding, context, memory, change))
            blame_request(finding, context, memory);
        else
            because(finding, REQUEST_TOO_LARGE, memory->requested, name_gpu(context));
        finding->line_is_cause = !finding->where;
    } else if (limit_reached(context, memory) || was_refused_with_room(memory)) {
        name_under_limit(finding, context, memory, change);
    } else if (blame_outsiders(finding, context, memory) ||
               blame_change(finding, context, memory, change) ||
               blame_gaps(finding, context, memory, change)) {
        return;
    } else if (change->lost_bytes && memory->outside >= change->lost_bytes) {
        blame_lost_room(finding, context, memory, change->lost_bytes);
    } else {
        blame_need(finding, context, memory, change);
        allow_for_unseen_steps(finding, context, memory, change);
        if (in_library && context->root.inner)
            restate(finding, FINDING_NO_ROOM_FOR_LIBRARY, NO_ROOM_FOR_LIBRARY,
                    context->failure->call);
        if (!in_library)
            add_skip(finding, framework_says(context, ADVICE_SKIP_EMPTYING));
    }
}

/* The framework's own pool refused the request, so only its message shows the failure. */
static bool ran_out_inside_pool(const struct rule_context *context)
{
    return context->run->traced && context->failure->severity != SEVERITY_TRACED &&
           context->setup.framework->preallocation.variable &&
           context->root.symptom == SYMPTOM_NO_MEMORY;
}

static void advise_past_pool(struct finding *finding, const struct rule_context *context)
{
    const struct message *bypass = framework_says(context, ADVICE_BYPASS_POOL);
    if (bypass && (pool_hides_lines(context) || ran_out_inside_pool(context)) &&
        (finding->id == FINDING_LEAK || finding->id == FINDING_GPU_FULL))
        advise(finding, SEE_PAST_POOL, bypass);
}

static void leave_lines_unchecked(struct rule_context *context)
{
    const struct memory_table *table = context->failure->memory_table;
    if (table && table->disagreed)
        leave_unchecked(context, LINES_DISAGREED);
    else if (pool_hides_lines(context))
        leave_unchecked(context, LINES_BEHIND_POOL, context->setup.framework->name);
    else if (ran_out_inside_pool(context))
        leave_unchecked(context, LINES_INSIDE_POOL, context->setup.framework->name);
    else if (context->process->coverage.tensors_unseen)
        leave_unchecked(context, LINES_NOT_COUNTED);
    else if (!table && context->process->traced && context->root.symptom == SYMPTOM_NO_MEMORY)
        leave_unchecked(context, LINES_NOT_IN_TRACE);
}

void name_oom_kind(struct finding *finding, struct rule_context *context,
                   const struct memory_picture *memory, bool in_library)
{
    if (!exceeds_gpu(memory))
        finding->premises |= ALL_MEMORY_KNOWN;
    struct memory_change change;
    if (measure_change(context, memory, &change)) {
        name_by_lines(finding, context, memory, &change, in_library);
        mention_change(finding, context, memory, &change);
    } else {
        name_by_totals(finding, context, memory, in_library);
        leave_lines_unchecked(context);
        advise_past_pool(finding, context);
    }
}
