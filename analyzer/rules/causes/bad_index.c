#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/rules/advice.h"
#include "analyzer/rules/assertion.h"
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/limits.h"
#include "analyzer/rules/suspects.h"

/* In a log, an assertion's text may be all that shows what a later, vaguer error came of. */
static bool assertion_fired(const struct rule_context *context)
{
    return context->root.symptom == SYMPTOM_ASSERTION ||
           (log_shows(context, SYMPTOM_ASSERTION) && symptom_is_vague(context->root.symptom) &&
            context->failure->context != CONTEXT_ALIVE);
}

static enum weight weigh_assertion(const struct rule_context *context,
                                   const struct assertion *assertion)
{
    if (assertion->text && assertion->kind)
        return assertion->contested ? WEIGHT_LIKELY : WEIGHT_CERTAIN;
    /* A trace would have shown a kernel that checks an index, if it had seen one. */
    bool no_sign = !assertion->text && !assertion->kind && context->process->traced;
    return assertion->contested || no_sign ? WEIGHT_POSSIBLE : WEIGHT_LIKELY;
}

static void explain_assertion(struct rule_context *context)
{
    struct assertion assertion = find_assertion(context);
    if (!assertion.of_index) {
        if (assertion.text && assertion.kind && !assertion.contested)
            rule_out(context, CAUSE_BAD_INDEX, ASSERTION_ON_VALUES);
        return;
    }
    enum weight weight = weigh_assertion(context, &assertion);
    struct finding *finding;
    if (assertion.kind) {
        finding = propose_assertion(context, &assertion, weight);
    } else {
        finding = assertion.text
                      ? propose(context, FINDING_INDEX_IN_KERNEL, weight, BOUNDS_CHECK_FAILED)
                      : propose(context, FINDING_INDEX_IN_KERNEL, weight, ASSERTION_FAILED);
        advise(finding, CHECK_INDICES);
    }
    quote_assertion(finding, context, &assertion);
    name_suspects(finding, context, assertion.kind);
    state_limit(finding, context, &assertion);
    advise_against_toolkit(finding, context);
}

/* NULL for no GPU, or an unknown number. */
static const struct message *describe_ordinals(struct arena *arena, int64_t count)
{
    if (count <= 0)
        return NULL;
    return count == 1 ? SAY(arena, ONE_ORDINAL) : SAY(arena, ORDINALS, count - 1);
}

static bool names_gpu(const struct setup *setup, const char *entry, size_t length)
{
    if (isdigit((unsigned char)*entry))
        return setup->installed_gpus == UNKNOWN || strtoll(entry, NULL, 10) < setup->installed_gpus;
    if (!text_starts_with(entry, "GPU-"))
        return text_starts_with(entry, "MIG-");
    bool uuids_known = false;
    if (setup->snapshot)
        LIST_EACH (gpu, &setup->snapshot->gpus) {
            uuids_known |= gpu->uuid != NULL;
            if (gpu->uuid && strncasecmp(gpu->uuid, entry, length) == 0)
                return true;
        }
    return !uuids_known;
}

struct visible {
    int64_t count;
    bool cut_short;
};

/* CUDA takes the entries of CUDA_VISIBLE_DEVICES up to the first that names no GPU. */
static struct visible count_visible(const struct setup *setup)
{
    int64_t count = 0;
    for (const char *entry = setup->visible_devices; *entry; count++) {
        entry += strspn(entry, " ");
        size_t length = strcspn(entry, ",");
        if (!names_gpu(setup, entry, length))
            return (struct visible){count, true};
        entry += length + (entry[length] == ',');
    }
    return (struct visible){count, false};
}

static void advise_on_ordinal(struct finding *finding, const struct rule_context *context,
                              int64_t visible)
{
    const struct message *or_more =
        context->setup.visible_devices ? SAY(context->arena, NAME_MORE_GPUS) : NULL;
    if (failure_is(context->failure, ROLE_LOADS_CHECKPOINT))
        advise(finding, MAP_LOCATION);
    else if (context->process->rank > 0)
        advise(finding, USE_LOCAL_RANK);
    else if (visible > 0)
        advise(finding, USE_DEVICE, visible > 1 ? visible - 1 : UNKNOWN, or_more);
    else
        advise(finding, COMPARE_ORDINAL);
}

static void explain_ordinal(struct rule_context *context)
{
    const struct setup *setup = &context->setup;
    const struct failure *failure = context->failure;
    int64_t asked = failure->requested_device, visible = context->process->visible_devices;
    if (visible == UNKNOWN)
        visible = setup->visible_devices ? count_visible(setup).count : setup->installed_gpus;
    bool shown = asked != UNKNOWN && visible != UNKNOWN && asked >= visible;
    /* Ordinal 0 is always valid, and counting the GPUs takes none: then the driver is amiss. */
    if (!shown && (asked == 0 || failure_is(failure, ROLE_COUNTS_GPUS))) {
        advise(propose(context, FINDING_GPU_UNAVAILABLE, WEIGHT_CANDIDATE, GPU_WILL_NOT_OPEN),
               HIDE_BAD_GPU);
        return;
    }
    /* A library's own line, with no ordinal and no caller, does not show that the job chose one. */
    bool bare = context->process->rank <= 0 && asked == UNKNOWN && visible == UNKNOWN &&
                failure->severity == SEVERITY_ERROR && !failure->python.count;
    enum weight weight = shown ? WEIGHT_CERTAIN : bare ? WEIGHT_POSSIBLE : WEIGHT_STRONG;
    const struct message *valid = describe_ordinals(context->arena, visible);
    struct finding *finding =
        asked == UNKNOWN ? propose(context, FINDING_BAD_ORDINAL, weight, SOME_ORDINAL_BAD, valid)
                         : propose(context, FINDING_BAD_ORDINAL, weight, ORDINAL_BAD, asked, valid);
    finding->line_is_cause = true;
    if (visible > 0)
        because(finding, GPUS_VISIBLE, visible);
    if (setup->installed_gpus != UNKNOWN)
        because(finding, GPUS_INSTALLED, setup->installed_gpus);
    if (setup->visible_devices)
        because(finding, GPUS_RENUMBERED, setup->visible_devices);
    advise_on_ordinal(finding, context, visible);
}

static void propose_hidden(struct rule_context *context, enum weight weight,
                           const struct message *detail)
{
    struct finding *finding = add_finding(context, FINDING_GPUS_HIDDEN, weight, detail);
    if (context->setup.installed_gpus > 0)
        because(finding, ON_THIS_HOST,
                describe_ordinals(context->arena, context->setup.installed_gpus));
    else
        leave_unchecked(context, GPU_COUNT);
    advise(finding, UNSET_VISIBLE_DEVICES);
    advise_against(finding, SKIP_CUDA_AND_DRIVER);
}

static void explain_no_device(struct rule_context *context)
{
    const struct setup *setup = &context->setup;
    const char *value = setup->visible_devices;
    if (!value) {
        if (context->observed)
            rule_out(context, CAUSE_BAD_INDEX, VISIBLE_DEVICES_UNSET);
        return;
    }
    bool plain = context->root.symptom == SYMPTOM_NO_DEVICE;
    bool host_has_none =
        context->host->kernel_module_loaded == ANSWER_NO && !setup->snapshot && !context->observed;
    if (count_visible(setup).count == 0)
        propose_hidden(context, plain && context->observed ? WEIGHT_CERTAIN : WEIGHT_STRONG,
                       SAY(context->arena, NAMES_NO_GPU, value));
    else if (setup->installed_gpus == UNKNOWN && strtol(value, NULL, 10) > 0)
        propose_hidden(context, plain && !host_has_none ? WEIGHT_CORROBORATED : WEIGHT_POSSIBLE,
                       SAY(context->arena, MAY_NAME_NO_GPU, value));
}

void explain_bad_index(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    if (assertion_fired(context))
        explain_assertion(context);
    else if (symptom == SYMPTOM_BAD_ORDINAL)
        explain_ordinal(context);
    else if (symptom == SYMPTOM_NO_DEVICE || symptom == SYMPTOM_NO_CUDA)
        explain_no_device(context);
    else if (context->failure->context == CONTEXT_ALIVE && !symptom_is_sticky(symptom))
        rule_out(context, CAUSE_BAD_INDEX, NO_ASSERTION_PENDING);
}

void check_bad_index(struct rule_context *context)
{
    const char *value = context->setup.visible_devices;
    if (!value)
        return;
    struct visible visible = count_visible(&context->setup);
    if (visible.count == 0)
        propose_hidden(context, WEIGHT_CERTAIN, SAY(context->arena, NAMES_NO_GPU, value));
    else if (visible.cut_short)
        propose_hidden(context, WEIGHT_LIKELY,
                       SAY(context->arena, NAMES_MISSING_GPU, value, visible.count));
    else if (context->setup.installed_gpus != UNKNOWN)
        rule_out(context, CAUSE_BAD_INDEX, VISIBLE_DEVICES_SOUND);
}
