#include "analyzer/rules/remedy.h"

const struct remedy *remedy_for(const struct rule_context *context, enum cause cause)
{
    const struct failure *failure = context->failure;
    return failure && failure->remedies ? failure->remedies[cause].row : NULL;
}

static const char *name_in(const struct rule_context *context, enum cause cause)
{
    const struct found_remedy *found = &context->failure->remedies[cause];
    if (found->name.start)
        return arena_strndup(context->arena, found->name.start, span_length(found->name));
    const struct program *program =
        first_program(context->failure->programs & (found->row->programs ?: ~0U));
    return program ? program->name : NULL;
}

static void give_advice(struct finding *finding, const struct rule_context *context,
                        const struct remedy *remedy)
{
    for (size_t i = 0; i < COUNT_OF(remedy->advice); i++)
        add_advice(finding,
                   remedy->flags & TAKES_GPU
                       ? SAY_SENTENCE(context->arena, remedy->advice[i], context->setup.capability)
                       : SAY_SENTENCE(context->arena, remedy->advice[i],
                                      name_in(context, finding->cause)));
}

/* Who holds the memory, and how, says more than which program ran out of it. */
static bool knows_better(const struct finding *finding, const struct rule_context *context)
{
    if (finding->cause == CAUSE_OOM)
        return finding->id != FINDING_GPU_FULL && finding->id != FINDING_TOO_LARGE;
    return finding->id == FINDING_GPU_TOO_NEW || finding->id == FINDING_GPU_TOO_OLD ||
           (finding->cause == CAUSE_ARCH_MISMATCH && log_shows(context, SYMPTOM_UNSUPPORTED_GPU)) ||
           finding_kind(finding->id)->action == ACTION_DRAIN_NODE;
}

static void apply(struct finding *finding, struct rule_context *context,
                  const struct remedy *remedy)
{
    if (remedy->flags & DOUBTFUL)
        finding->weight = lighter(finding->weight, WEIGHT_PLAUSIBLE);
    if (knows_better(finding, context)) {
        if (finding->id != FINDING_OTHER_PROCESS && finding->id != FINDING_SHARED_GPU)
            give_advice(finding, context, remedy);
        return;
    }
    if (remedy->detail)
        set_finding(finding, remedy->finding,
                    SAY_SENTENCE(context->arena, remedy->detail, name_in(context, finding->cause)));
    message_list general = finding->advice;
    finding->advice = (message_list){0};
    give_advice(finding, context, remedy);
    bool adds_to_it = finding->cause == CAUSE_OOM && remedy->finding != FINDING_OTHER_PROCESS;
    if (remedy->flags & BESIDES || adds_to_it)
        add_messages(context->arena, &finding->advice, &general);
    if (!(remedy->flags & BESIDES))
        finding->skip = (message_list){0};
    if (!(remedy->flags & (BESIDES | TAKES_GPU)))
        context->unchecked_for[finding->cause] = NULL;
}

void apply_remedies(struct rule_context *context)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const struct remedy *remedy = remedy_for(context, cause);
        if (remedy && remedy->flags & DECIDES)
            add_finding(context, remedy->finding, WEIGHT_LIKELY, NULL);
    }
    LIST_EACH (finding, &context->findings) {
        const struct remedy *remedy = remedy_for(context, (*finding)->cause);
        /* A row with no words of its own says nothing for a cause that is only a usual one. */
        if (remedy && ((*finding)->weight > WEIGHT_USUAL || *remedy->words.source))
            apply(*finding, context, remedy);
    }
}
