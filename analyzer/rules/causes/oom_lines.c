#include "analyzer/rules/causes/oom_lines.h"

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/causes/oom_words.h"

enum {
    /* Until then a job is still acquiring gradients, its optimizer's state and workspaces. */
    SETTLED_STEPS = 3
};

#define PLAIN_SPIKE 1.5  /* times larger: more than a job's first steps differ by */
#define LEAST_SPIKE 1.05 /* less than this is a job that only just fitted */

static const struct message *name_line(struct arena *arena, const struct python_frame *frame)
{
    return frame ? SAY(arena, LINE, frame->file, frame->line) : NULL;
}

static const struct message *name_holder(struct arena *arena, const struct memory_holder *holder)
{
    if (holder && holder->function)
        return SAY(arena, LINE_CALLED_FROM, holder->function, holder->calling_function);
    if (!holder || !holder->line)
        return NULL;
    return SAY(arena, LINE_CALLED_FROM, name_line(arena, holder->line),
               name_line(arena, holder->caller));
}

static const struct message *describe_rate(struct arena *arena, const struct growth *growth)
{
    if (growth->step_bytes > 0 && growth->least_rise / 3 >= growth->step_bytes)
        return SAY(arena, GROWTH_IN_JUMPS, growth->least_rise,
                   (growth->least_rise + growth->step_bytes / 2) / growth->step_bytes,
                   growth->steps, growth->bytes);
    return SAY(arena, GROWTH_RATE, growth->step_bytes, growth->steps, growth->bytes);
}

/* Reserved by the allocator and unused, if that would have held the request; or 0. */
static int64_t bytes_in_gaps(const struct memory_change *change)
{
    const struct memory_table *table = change->lines->table;
    if (change->reserved == UNKNOWN || table->expandable || change->requested <= 0)
        return 0;
    int64_t unused = change->reserved - change->lines->bytes;
    return unused >= change->requested ? unused : 0;
}

/* A full card always has some gaps. They count if they are large, or if as much has fitted before.
 */
static int64_t fragmented_bytes(const struct memory_picture *memory,
                                const struct memory_change *change)
{
    int64_t unused = bytes_in_gaps(change);
    int64_t room = memory->total > 0 ? memory->total : change->reserved;
    bool fitted = change->steps && change->needed <= change->lines->table->peak_before;
    return unused >= room / 10 || (fitted && unused > change->lost_bytes) ? unused : 0;
}

static void advise_expanding(struct finding *finding, const struct rule_context *context)
{
    /* The older name works in every version, and hides the newer one if both are set. */
    const char *older = process_setting(context->process, "PYTORCH_CUDA_ALLOC_CONF");
    const char *newer = process_setting(context->process, "PYTORCH_ALLOC_CONF");
    const char *set = older && *older ? older : newer;
    if (!set || !*set)
        add_advice(finding, framework_says(context, ADVICE_FRAGMENTATION));
    else if (set == newer && text_contains(newer, "expandable_segments:True"))
        advise(finding, USE_OLDER_ALLOC_CONF, newer);
    else
        advise(finding, ADD_TO_ALLOC_CONF,
               set == older ? "PYTORCH_CUDA_ALLOC_CONF" : "PYTORCH_ALLOC_CONF", set);
}

bool blame_gaps(struct finding *finding, const struct rule_context *context,
                const struct memory_picture *memory, const struct memory_change *change)
{
    int64_t unused = fragmented_bytes(memory, change), gap = change->lines->table->largest_gap;
    if (!unused)
        return false;
    restate(finding, FINDING_FRAGMENTATION, FRAGMENTATION);
    if (gap >= change->requested) {
        restate(finding, FINDING_FRAGMENTATION, GAP_OUT_OF_REACH);
        because(finding, GAP_OF_ANOTHER_POOL, change->requested, gap, unused);
        advise(finding, SHARE_STREAMS);
    } else {
        because(finding, REQUEST_AGAINST_GAP, change->requested, unused, gap);
    }
    advise_expanding(finding, context);
    advise(finding, KEEP_SIZES);
    add_skip(finding, framework_says(context, ADVICE_SKIP_EMPTYING));
    return true;
}

static bool is_plain_program(const struct rule_context *context, const struct memory_change *change)
{
    return change->lines->table->source != FROM_TENSORS && !context->setup.framework->name;
}

static const struct message *how_to_find_leak(const struct rule_context *context,
                                              const struct memory_change *change)
{
    struct arena *arena = context->arena;
    const struct memory_holder *keeper = change->keeper;
    const struct message *line = name_holder(arena, keeper);
    if (is_plain_program(context, change))
        return SAY(arena, FREE_EACH_STEP, line);
    if (change->lines->table->source != FROM_TENSORS &&
        !(context->setup.framework->flags & DETACHES))
        return SAY(arena, FIND_KEPT_ARRAYS, line);
    if (!line)
        return SAY(arena, FIND_LEAK);
    if (keeper->enlarging && failure_is(context->failure, ROLE_IN_TRAINER_EVALUATION))
        return SAY(arena, OFFLOAD_PREDICTIONS);
    if (keeper->enlarging)
        return SAY(arena, CONCATENATE_ON_HOST, line);
    if (keeper->part == PART_ACTIVATIONS && keeps_only_results(keeper))
        return SAY(arena, FIND_KEEPER, line);
    static const enum sentence by_part[PART_COUNT] = {
        [PART_OTHER] = SENTENCE_FIND_KEEPER,
        [PART_WEIGHTS] = SENTENCE_FIND_KEEPER_OF_MODELS,
        [PART_ACTIVATIONS] = SENTENCE_FIND_KEEPER_OF_GRAPH,
        [PART_OPTIMIZER] = SENTENCE_FIND_KEEPER_OF_MODELS,
        [PART_BACKWARD] = SENTENCE_FIND_KEEPER_OF_GRADIENTS,
    };
    return SAY_SENTENCE(arena, by_part[keeper->part], line);
}

static void allow_for_inner_loop(struct finding *finding, const struct memory_change *change,
                                 const struct message *line)
{
    if (change->inner_loop == LIKE_LOADING) {
        restate(finding, FINDING_LEAK, LEAK_OR_LOADING, line);
        advise(finding, IF_DATA_KEEP_ON_HOST);
    } else if (change->inner_loop) {
        if (change->inner_loop == LIKE_FORWARD_PASS)
            restate(finding, FINDING_LEAK, LEAK_OR_LONG_PASS, line);
        because(finding, NO_BACKWARD_MEANWHILE);
        advise(finding, IF_ONE_PASS_SHORTEN);
    }
}

static void blame_leak(struct finding *finding, const struct rule_context *context,
                       const struct memory_change *change)
{
    struct arena *arena = context->arena;
    const struct message *line = name_holder(arena, change->keeper);
    const struct message *rate = describe_rate(arena, &change->kept_growth);
    const struct python_frame *failing =
        user_frame(&context->failure->python) ?: context->failure->source.items;
    if (line) {
        restate(finding, FINDING_LEAK, LEAK_AT_LINE, line);
        because(finding, LINE_GREW, line, rate);
        if (is_plain_program(context, change))
            because(finding, ASKED_NOT_KEPT);
        else
            because(finding, MADE_NOT_KEPT);
        finding->where = change->keeper->line;
    } else {
        restate(finding, FINDING_LEAK, LEAK);
        if (change->keeper)
            because(finding, ONE_CALLER_GREW, rate);
        else
            because(finding, WHOLE_GREW, rate);
    }
    if (failing && !is_on_stack(&context->failure->python, finding->where) &&
        !same_line(failing, finding->where) &&
        !(line && same_line(failing, change->keeper->inside)))
        because(finding, ONLY_RAN_OUT_AT, name_line(arena, failing));
    add_advice(finding, how_to_find_leak(context, change));
    allow_for_inner_loop(finding, change, line);
    if (!change->inner_loop && !is_plain_program(context, change))
        advise_against(finding, SKIP_BATCH_FOR_LEAK);
}

static const struct message *describe_swelling(struct arena *arena,
                                               const struct memory_change *change)
{
    const struct message *line = name_holder(arena, change->sweller);
    const struct message *rate = describe_rate(arena, &change->swelling_growth);
    return line ? SAY(arena, TENSORS_SWELLED, line, rate) : SAY(arena, STEPS_SWELLED, rate);
}

static void blame_swelling(struct finding *finding, const struct rule_context *context,
                           const struct memory_change *change)
{
    restate(finding, FINDING_GROWING, GROWING);
    add_evidence(finding, describe_swelling(context->arena, change));
    advise(finding, BOUND_GROWTH);
}

static const struct message *describe_enlargement(struct arena *arena,
                                                  const struct memory_change *change)
{
    const struct enlargement *larger = &change->enlargement;
    if (!larger->times)
        return NULL;
    if (!larger->holder)
        return SAY(arena, REQUEST_LARGER, larger->bytes, larger->times, larger->before);
    return SAY(arena, TENSOR_LARGER, larger->bytes, name_holder(arena, larger->holder),
               larger->times);
}

static double times_the_peak(const struct memory_change *change)
{
    int64_t peak = change->lines->table->peak_before;
    return peak > 0 ? (double)change->needed / (double)peak : 0;
}

static bool is_new_code(const struct memory_change *change)
{
    return change->newcomer || change->request_is_new;
}

static bool is_spike(const struct memory_change *change)
{
    bool plain = change->enlargement.times >= PLAIN_SPIKE;
    if (change->steps < SETTLED_STEPS || change->new_optimizer_bytes)
        return plain && !is_new_code(change) &&
               change->excess_bytes > change->new_optimizer_bytes * 2;
    return change->enlargement.times || times_the_peak(change) >= LEAST_SPIKE ||
           (change->newcomer && change->excess_bytes);
}

static void blame_new_code(struct finding *finding, const struct rule_context *context,
                           const struct memory_change *change)
{
    struct arena *arena = context->arena;
    const struct memory_holder *newcomer = change->newcomer;
    const struct message *line = newcomer ? name_holder(arena, newcomer)
                                          : name_line(arena, user_frame(&context->failure->python));
    restate(finding, FINDING_SPIKE, SPIKE_IN_NEW_CODE, change->steps, line);
    if (newcomer)
        because(finding, NEWCOMER_HOLDS, line, newcomer->first_step, newcomer->bytes);
    if ((newcomer ? newcomer->part : change->failing_part) == PART_WEIGHTS)
        advise(finding, FREE_EARLIER_MODEL, line);
    else if (newcomer ? newcomer->part == PART_ACTIVATIONS
                      : failure_is(context->failure, ROLE_IN_MODEL))
        advise(finding, EVALUATE_WITHOUT_GRAD, line);
    else
        advise(finding, SHRINK_NEW_CODE, line);
}

static void blame_spike(struct finding *finding, const struct rule_context *context,
                        const struct memory_change *change)
{
    const struct enlargement *larger = &change->enlargement;
    double overall = times_the_peak(change);
    if (is_new_code(change) && !change->old_line_enlarged) {
        blame_new_code(finding, context, change);
    } else {
        restate(finding, FINDING_SPIKE, SPIKE, change->steps,
                larger->times > overall ? larger->times : overall);
        if (is_plain_program(context, change)) {
            advise(finding, BOUND_INPUT, change->steps + 1);
        } else {
            if (larger->times)
                advise(finding, BOUND_BATCH, change->steps + 1);
            else
                advise(finding, SEE_WHAT_DIFFERS, change->steps + 1);
            advise(finding, LARGEST_BATCH_FIRST);
        }
    }
    add_evidence(finding, describe_enlargement(context->arena, change));
    if (overall >= LEAST_SPIKE)
        because(finding, NEED_AGAINST_PEAK, change->needed, overall, change->steps,
                change->lines->table->peak_before);
}

/* Several may hold at once. The one that accounts for the most bytes is the finding. */
bool blame_change(struct finding *finding, const struct rule_context *context,
                  const struct memory_picture *memory, const struct memory_change *change)
{
    int64_t spike = is_spike(change) ? change->excess_bytes : 0;
    const int64_t rivals[] = {
        change->kept_bytes, change->swelling_bytes,     spike, fragmented_bytes(memory, change),
        change->lost_bytes, change->new_optimizer_bytes};
    int64_t most = 1;
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        most = rivals[i] > most ? rivals[i] : most;
    /* No amount of room would have held such a request, and in new code none ever has. */
    if (memory->total > 0 && change->requested > memory->total && change->swelling_bytes < most) {
        if (!spike || (change->request_is_new && !change->old_line_enlarged))
            return false;
        most = spike;
    }

    if (spike == most)
        blame_spike(finding, context, change);
    else if (change->kept_bytes == most)
        blame_leak(finding, context, change);
    else if (change->swelling_bytes == most)
        blame_swelling(finding, context, change);
    else
        return false;
    return true;
}

static void describe_parts(struct finding *finding, const struct memory_change *change)
{
    static const struct {
        enum memory_part part;
        enum sentence name;
    } parts[] = {
        {PART_WEIGHTS, SENTENCE_PART_WEIGHTS},   {PART_ACTIVATIONS, SENTENCE_PART_ACTIVATIONS},
        {PART_BACKWARD, SENTENCE_PART_BACKWARD}, {PART_OPTIMIZER, SENTENCE_PART_OPTIMIZER},
        {PART_OTHER, SENTENCE_PART_OTHER},
    };
    const struct memory_lines *lines = change->lines;
    message_list shares = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (lines->part_bytes[parts[i].part] >
            (parts[i].part == PART_WEIGHTS ? 0 : lines->bytes / 1000))
            add_message(
                finding->arena, &shares,
                SAY_SENTENCE(finding->arena, parts[i].name, lines->part_bytes[parts[i].part]));
    if (lines->part_bytes[PART_OTHER] < lines->bytes)
        because(finding, PARTS, lines->bytes, shares);
}

static void advise_moving_largest(struct finding *finding, const struct memory_change *change)
{
    LIST_EACH (holder, &change->lines->holders)
        if (holder->part == PART_OTHER && holder->line && holder->bytes > change->needed / 8) {
            advise(finding, SHRINK_LARGEST, name_holder(finding->arena, holder), holder->bytes);
            return;
        }
}

/* A smaller batch shrinks only the activations. */
static void advise_by_part(struct finding *finding, const struct rule_context *context,
                           const struct memory_change *change)
{
    const int64_t *bytes = change->lines->part_bytes;
    int64_t gradients =
        bytes[PART_BACKWARD] < bytes[PART_WEIGHTS] ? bytes[PART_BACKWARD] : bytes[PART_WEIGHTS];
    int64_t fixed = bytes[PART_WEIGHTS] + gradients + bytes[PART_OPTIMIZER];
    bool loading = fixed && change->failing_part == PART_WEIGHTS;
    bool updating = change->failing_part == PART_OPTIMIZER;
    if (!loading && !updating && fixed < change->needed / 4 * 3) {
        if (bytes[PART_OTHER] > change->needed / 2)
            advise_moving_largest(finding, change);
        advise_shrinking(finding, context);
        return;
    }
    if (updating || bytes[PART_OPTIMIZER])
        advise(finding, SHRINK_OPTIMIZER);
    if (updating || bytes[PART_OPTIMIZER] || gradients)
        advise(finding, TRAIN_FEWER_WEIGHTS);
    else
        advise(finding, SHRINK_WEIGHTS);
    int64_t rest = change->lines->bytes - fixed;
    if (rest < change->lines->bytes / 20 && (loading || updating))
        advise_against(finding, SKIP_BATCH_FOR_WEIGHTS);
    else
        advise_shrinking(finding, context);
}

void blame_need(struct finding *finding, const struct rule_context *context,
                const struct memory_picture *memory, const struct memory_change *change)
{
    const struct memory_table *table = change->lines->table;
    if (change->steps >= SETTLED_STEPS && !change->new_optimizer_bytes) {
        because(finding, ONLY_JUST_FITTED, change->steps, table->peak_before);
    } else if (!change->steps) {
        restate(finding, FINDING_TOO_LARGE, NEVER_FITTED, name_gpu(context));
        because(finding, NO_STEP_PASSED, change->needed);
    } else {
        restate(finding, FINDING_TOO_LARGE, NEVER_FITTED, name_gpu(context));
        if (change->new_optimizer_bytes)
            because(finding, OPTIMIZER_ARRIVED, change->steps, change->new_optimizer_bytes);
        else
            because(finding, FEW_STEPS_PASSED, change->steps, change->needed);
    }
    if (memory->total > 0 && change->requested >= memory->total / 2)
        advise(finding, CHECK_HUGE_TENSOR);
    advise_by_part(finding, context, change);
}

static void mention_gaps(struct finding *finding, const struct rule_context *context,
                         const struct memory_picture *memory, const struct memory_change *change)
{
    const struct memory_table *table = change->lines->table;
    int64_t unused = change->reserved - change->lines->bytes;
    /* Segments that can grow would join the gaps to what is free on the card. */
    if (table->expandable || memory->total <= 0 || unused < memory->total / 10 ||
        change->requested - unused > memory->free)
        return;
    because(finding, RESERVED_UNUSED, unused);
    advise_expanding(finding, context);
}

void mention_change(struct finding *finding, const struct rule_context *context,
                    const struct memory_picture *memory, const struct memory_change *change)
{
    struct arena *arena = context->arena;
    enum finding_id id = finding->id;
    if (id == FINDING_TOO_LARGE || id == FINDING_GPU_FULL || id == FINDING_NO_ROOM_FOR_LIBRARY ||
        id == FINDING_OWN_LIMIT)
        describe_parts(finding, change);
    /* Beside a rival that fills the card, a small job's set-up would pass for a leak. */
    bool negligible = id == FINDING_OTHER_PROCESS && change->kept_bytes < memory->total / 100;
    if (change->kept_bytes && id != FINDING_LEAK && !negligible) {
        because(finding, ALSO_GREW, name_holder(arena, change->keeper),
                describe_rate(arena, &change->kept_growth));
        advise(finding, ALSO_DO, how_to_find_leak(context, change));
    }
    if (change->swelling_bytes && id != FINDING_GROWING)
        because(finding, ALSO_SWELLED, describe_swelling(arena, change));
    if (id != FINDING_SPIKE && change->enlargement.times >= PLAIN_SPIKE && is_spike(change) &&
        !is_new_code(change))
        because(finding, ALSO_SPIKED, describe_enlargement(arena, change));
    if (change->lost_bytes)
        because(finding, ROOM_SHRANK, change->lost_bytes);
    if (id == FINDING_OTHER_PROCESS && memory->total > 0 && change->needed > memory->total) {
        because(finding, TOO_LARGE_ALONE, change->needed);
        advise_shrinking(finding, context);
    }
    if (id == FINDING_SPIKE || id == FINDING_GROWING || id == FINDING_TOO_LARGE ||
        id == FINDING_GPU_FULL)
        mention_gaps(finding, context, memory, change);
}
