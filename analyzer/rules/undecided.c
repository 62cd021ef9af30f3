#include "analyzer/rules/undecided.h"

#include "analyzer/rules/remedy.h"

/* Where the place of a failure changes the order of its usual causes. The first row that fits wins.
 */
static const struct {
    enum symptom symptom;
    enum role role;
    enum cause cause;
    int place; /* among the usual causes; -1 is before them all */
} by_place[] = {
    /* NCCL's own calls have sound arguments; it is the fabric that refuses (NVIDIA/nccl#1562). */
    {SYMPTOM_INVALID_VALUE, ROLE_IN_NCCL, CAUSE_DRIVER_FAULT, -1},
    /* Moving an RNN to the GPU needs little memory and no index (pytorch/pytorch#17543). */
    {SYMPTOM_DNN_EXECUTION, ROLE_PREPARES_RNN, CAUSE_ARCH_MISMATCH, -1},
    /* Old releases let through an input or a state that is on the CPU (pytorch/pytorch#6306). */
    {SYMPTOM_DNN_EXECUTION, ROLE_IN_RNN, CAUSE_BAD_PARAM, 2},
};

static const struct {
    enum sentence usual, on_windows, at_start;
} steps[CAUSE_COUNT] = {
#define STEP(cause, usual, on_windows, at_start)                                                   \
    [CAUSE_##cause] = {SENTENCE_##usual, SENTENCE_##on_windows, SENTENCE_##at_start},
#include "analyzer/knowledge/catalogue/index.def"
};

enum cause face_value(enum symptom symptom)
{
    if (symptom == SYMPTOM_NO_DEVICE)
        return CAUSE_DRIVER_FAULT;
    bool open = symptom_is_vague(symptom) || symptom == SYMPTOM_NO_HOST_MEMORY;
    return open ? CAUSE_UNKNOWN : symptom_usual_cause(symptom, 0);
}

static void propose_candidate(struct rule_context *context, enum cause cause, int place)
{
    if (cause != CAUSE_NONE && !context->ruled_out[cause])
        add_finding(context, FINDING_UNDECIDED, WEIGHT_USUAL - place, NULL)->cause = cause;
}

void propose_usual_causes(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    /* NCCL has said which of its status's causes it was. */
    enum nccl_trouble trouble = context->failure->nccl_trouble;
    if (trouble != NCCL_TROUBLE_UNSTATED && trouble != NCCL_TROUBLE_PEER_CLOSED)
        return;
    /* So has a message that one program prints for one cause. */
    const struct remedy *remedy = remedy_for(context, symptom_usual_cause(symptom, 0));
    if (remedy && remedy->detail && *remedy->words.source && !(remedy->flags & DOUBTFUL) &&
        !symptom_is_vague(symptom))
        return;
    for (size_t i = 0; i < COUNT_OF(by_place); i++) {
        if (by_place[i].symptom == symptom && failure_is(context->failure, by_place[i].role)) {
            propose_candidate(context, by_place[i].cause, by_place[i].place);
            break;
        }
    }
    bool index_unlikely =
        context->setup.framework->flags & NEVER_ASSERTS && symptom_has(symptom, IS_IN_LIBRARY);
    for (int place = 0; place < USUAL_CAUSES; place++) {
        enum cause cause = symptom_usual_cause(symptom, place);
        propose_candidate(context, cause,
                          cause == CAUSE_BAD_INDEX && index_unlikely ? USUAL_CAUSES : place);
    }
}

const struct message *deciding_step(const struct rule_context *context, enum cause cause)
{
    enum symptom symptom = context->root.symptom;
    if (context->output->windows && cause == CAUSE_ARCH_MISMATCH)
        return framework_says(context, ADVICE_COMPARE_ARCHITECTURES);
    if (context->output->windows && steps[cause].on_windows != steps[cause].usual)
        return SAY_SENTENCE(context->arena, steps[cause].on_windows);
    bool at_start = symptom_is_at_start(symptom) || symptom == SYMPTOM_BAD_ORDINAL;
    return SAY_SENTENCE(context->arena, at_start ? steps[cause].at_start : steps[cause].usual);
}
