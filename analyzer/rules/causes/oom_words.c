#include "analyzer/rules/causes/oom_words.h"

#include "analyzer/rules/memory.h"
#include "analyzer/rules/remedy.h"

/* By nvidia-smi's number where that is known, since the advice names other GPUs by theirs. */
const struct message *name_gpu(const struct rule_context *context)
{
    int64_t ordinal = context->setup.ordinal;
    int64_t index = context->setup.gpu ? context->setup.gpu->index : UNKNOWN;
    if (ordinal == UNKNOWN)
        return SAY(context->arena, THE_GPU);
    if (index == UNKNOWN || index == ordinal)
        return SAY(context->arena, GPU_NUMBER, ordinal);
    return SAY(context->arena, GPU_RENUMBERED, index, ordinal);
}

void advise_shrinking(struct finding *finding, const struct rule_context *context)
{
    const struct shapes *shapes = &context->failure->shapes;
    const struct tensor *input = NULL;
    const struct remedy *remedy = remedy_for(context, CAUSE_OOM);
    if (remedy && !(remedy->flags & BESIDES))
        return;
    LIST_EACH (tensor, &shapes->tensors)
        if (!input && tensor->dims.count &&
            (text_equals(tensor->role, "x") || text_equals(tensor->role, "dy")))
            input = tensor;
    if (input && input->dims.items[0] > 1)
        advise(finding, LOWER_BATCH_FROM, input->dims.items[0]);
    else
        advise(finding, LOWER_BATCH);
    add_advice(finding, framework_says(context, ADVICE_SAVE_MEMORY));
    if (shapes->workspace_bytes >= SCARCE_BYTES)
        add_advice(finding, framework_says(context, ADVICE_WORKSPACE, shapes->workspace_bytes));
}
