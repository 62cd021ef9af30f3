#include "analyzer/rules/conclusion.h"

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/context_open.h"
#include "analyzer/rules/coverage.h"
#include "analyzer/rules/memory.h"
#include "analyzer/rules/memory_lines.h"
#include "analyzer/rules/remedy.h"
#include "analyzer/rules/repeatable.h"
#include "analyzer/rules/undecided.h"
#include "analyzer/rules/where.h"

enum {
    STEPS_GIVEN = 3,
    RIVALS_GIVEN = 2,
};

struct ranking {
    struct finding *items[CAUSE_COUNT];
    size_t count;
};

struct rule_context *explain_failure(struct arena *arena, const struct run *run,
                                     struct rule_subject subject)
{
    struct rule_context *context = context_open(arena, run, subject);
#define RULE(function) function(context);
#include "analyzer/knowledge/catalogue/index.def"
    propose_usual_causes(context);
    apply_remedies(context);
    return context;
}

void check_setup(struct rule_context *context)
{
#define CHECK(function) function(context);
#include "analyzer/knowledge/catalogue/index.def"
}

/* The heaviest finding of each cause, heaviest first. */
static struct ranking rank_findings(const struct rule_context *context)
{
    struct ranking ranked = {0};
    for (bool taken[CAUSE_COUNT] = {false};;) {
        struct finding *best = NULL;
        LIST_EACH (finding, &context->findings)
            if (!taken[(*finding)->cause] && (!best || (*finding)->weight > best->weight))
                best = *finding;
        if (!best)
            return ranked;
        taken[best->cause] = true;
        ranked.items[ranked.count++] = best;
    }
}

static void describe_failure(struct verdict *verdict, const struct rule_context *context)
{
    struct arena *arena = context->arena;
    const struct failure *failure = context->failure;
    const struct root_error *root = &context->root;
    verdict->process = context->process;
    verdict->process_failed = true;
    verdict->failure = failure;
    verdict->where = line_of_failure(context);
    if (failure->quote)
        add_message(arena, &verdict->evidence, SAY(arena, LOG_SAYS, failure->quote));
    if (root->pending)
        add_message(arena, &verdict->evidence,
                    SAY(arena, ALREADY_PENDING, failure->pending, failure->call));
    else if (root->inner && root->symptom != SYMPTOM_NO_MEMORY)
        add_message(arena, &verdict->evidence,
                    SAY(arena, INNER_FAILURE, root->inner->call, root->inner->status));
    if (failure->driver_reason)
        add_message(arena, &verdict->evidence, SAY(arena, DRIVER_LOG_SAYS, failure->driver_reason));
}

static void leave_open(struct verdict *verdict, const struct rule_context *context,
                       const struct ranking *ranked)
{
    struct arena *arena = context->arena;
    const struct finding *first = ranked->count ? ranked->items[0] : NULL;
    verdict->cause = CAUSE_UNKNOWN;
    verdict->finding = FINDING_UNDECIDED;
    verdict->confidence = CONFIDENCE_POSSIBLE;
    verdict->action = ACTION_INVESTIGATE;
    if (context->root.status)
        verdict->detail = SAY(arena, SEVERAL_CAUSES, context->root.status);
    else
        verdict->detail = first && first->detail ? first->detail : SAY(arena, UNDECIDED);

    if (!context->observed && !context->output->windows && !context->run->facts->commands.count &&
        !context->run->traced)
        add_message(arena, &verdict->advice, SAY(arena, RERUN_WATCHED));
    struct repeatable_convolution convolution;
    if (!find_repeatable(arena, context->output, context->failure, &convolution))
        add_message(arena, &verdict->advice, SAY(arena, RUN_REPRO));
    for (size_t i = 0; i < ranked->count && i < STEPS_GIVEN; i++) {
        add_messages(arena, &verdict->evidence, &ranked->items[i]->evidence);
        /* compute-sanitizer needs a failure to reproduce. */
        if (context->failure || ranked->items[i]->cause != CAUSE_KERNEL_FAULT)
            add_message(arena, &verdict->advice, deciding_step(context, ranked->items[i]->cause));
    }
    if (first && first->advice.count && first->cause != CAUSE_KERNEL_FAULT)
        add_message(arena, &verdict->advice,
                    SAY(arena, IF_IT_IS, first->cause, first->advice.items[0]));
    if (symptom_has(context->root.symptom, IS_IN_CUDNN))
        add_message(arena, &verdict->skip, SAY(arena, SKIP_UNTIL_DECIDED));
}

static void adopt(struct verdict *verdict, struct arena *arena, const struct finding *finding)
{
    verdict->cause = finding->cause;
    verdict->finding = finding->id;
    verdict->detail = finding->detail;
    verdict->action = finding_kind(finding->id)->action;
    verdict->where_settled = finding->line_is_cause;
    verdict->confidence = CONFIDENCE_CERTAIN;
    if (finding->weight < WEIGHT_CERTAIN)
        limit_confidence(verdict, finding->weight >= WEIGHT_LIKELY ? CONFIDENCE_LIKELY
                                                                   : CONFIDENCE_POSSIBLE);
    add_messages(arena, &verdict->evidence, &finding->evidence);
    add_messages(arena, &verdict->advice, &finding->advice);
    add_messages(arena, &verdict->skip, &finding->skip);
}

/* Beside a failure, another finding is a rival explanation. In a setup, it is a second problem. */
static void mention_others(struct verdict *verdict, struct rule_context *context,
                           const struct ranking *ranked)
{
    struct arena *arena = context->arena;
    bool rivals = context->failure;
    for (size_t i = 0; i < ranked->count; i++) {
        const struct finding *finding = ranked->items[i];
        bool reported = i == 0 || verdict->cause == CAUSE_UNKNOWN;
        if (!reported && finding->weight >= (rivals ? WEIGHT_CORROBORATED : WEIGHT_POSSIBLE)) {
            add_message(arena, &verdict->evidence, SAY(arena, ALSO, finding->detail));
            if (!rivals)
                add_messages(arena, &verdict->advice, &finding->advice);
        }
        bool in_doubt = verdict->confidence != CONFIDENCE_CERTAIN && i <= RIVALS_GIVEN;
        if (finding->cause != CAUSE_UNKNOWN && (reported || !rivals || in_doubt))
            *LIST_PUSH(arena, &verdict->candidates) = finding->cause;
    }
}

static void list_holding_lines(struct verdict *verdict, const struct rule_context *context)
{
    verdict->memory_lines = context->memory_lines;
    LIST_EACH (holder, &context->memory_lines->holders)
        if (holder->shown && holder->line)
            *LIST_PUSH(context->arena, &verdict->holding_lines) = *holder->line;
}

void conclude(struct verdict *verdict, struct rule_context *context, enum confidence at_most)
{
    const struct failure *failure = context->failure;
    struct ranking ranked = rank_findings(context);
    const struct finding *first = ranked.count ? ranked.items[0] : NULL;
    if (failure)
        describe_failure(verdict, context);
    if (first) {
        verdict->suspects = first->suspects;
        verdict->where = first->where ? first->where : verdict->where;
    }
    if (first && first->weight >= WEIGHT_POSSIBLE)
        adopt(verdict, context->arena, first);
    else if (first || failure)
        leave_open(verdict, context, &ranked);

    if (failure && ranked.count > 1 && ranked.items[1]->weight >= WEIGHT_STRONG)
        limit_confidence(verdict, CONFIDENCE_LIKELY);
    limit_confidence(verdict, at_most);
    mention_others(verdict, context, &ranked);
    LIST_EACH (finding, &context->findings)
        context->ruled_out[(*finding)->cause] = NULL;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        add_message(context->arena, &verdict->ruled_out, context->ruled_out[cause]);
    LIST_EACH (cause, &verdict->candidates)
        add_message(context->arena, &context->unchecked, context->unchecked_for[*cause]);
    allow_for_gaps(verdict, context, first);

    if (failure || verdict->cause == CAUSE_OOM)
        verdict->memory = describe_memory(context);
    if (verdict->cause == CAUSE_OOM && context->memory_lines)
        list_holding_lines(verdict, context);
    verdict->call_only_noticed =
        failure && (failure->pending || failure->context == CONTEXT_DEAD) &&
        (verdict->cause == CAUSE_BAD_INDEX || !failure->shapes.tensors.count);
}
