#include "analyzer/readers/log/failure_facts.h"

#include <string.h>

#include "analyzer/knowledge/statuses.h"
#include "analyzer/readers/log/core_dumps.h"
#include "analyzer/readers/log/cudnn_log.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/figures.h"
#include "analyzer/readers/log/hints.h"
#include "analyzer/readers/log/statuses.h"

/* A fault that only the device printed was noticed at the next traceback, so it gets that stack. */
static void lend_stacks(struct process *process)
{
    const struct failure *raised = NULL;
    LIST_EACH (failure, &process->failures)
        raised = !raised && failure->python.count ? failure : raised;
    LIST_EACH (failure, &process->failures)
        if (raised && !failure->python.count && symptom_is_sticky(failure->symptom))
            failure->python = raised->python;
}

/* A dead context or an unusable driver fails every call alike, and that is one failure. */
static struct failure *same_failure(struct process *process, const char *status,
                                    enum symptom symptom)
{
    /* NCCL's warning, PyTorch's exception and the status's description tell of one event. */
    LIST_EACH (failure, &process->failures)
        if (symptom_has(symptom, IS_OF_NCCL) && symptom_has(failure->symptom, IS_OF_NCCL))
            return failure;
    if (symptom_is_sticky(symptom) || symptom_is_at_start(symptom))
        LIST_EACH (failure, &process->failures)
            if (text_equals(failure->status, status))
                return failure;
    return NULL;
}

/* A phrase of several words is a mere fragment, so its symptom's title stands for it. */
static const char *name_of(struct facts *facts, const struct parsed_error *error)
{
    const struct phrase *phrase = error->phrase;
    if (!phrase)
        return error->status ? error->status
                             : name_of_number(&facts->output, error->family, error->code);
    if (symptom_title(phrase->symptom) && strchr(phrase->words, ' '))
        return symptom_title(phrase->symptom);
    return arena_strndup(&facts->arena, phrase->words, phrase_length(phrase));
}

static void describe(struct facts *facts, struct process *process, struct failure *failure,
                     const struct logged_failure *logged, struct progress progress)
{
    struct arena *arena = &facts->arena;
    const struct parsed_error *error = &logged->error;
    failure->by_number = error_is_bare_number(error);
    failure->code = error->code;
    failure->call = error->call[0] ? arena_strdup(arena, error->call) : NULL;
    failure->severity = error->severity;
    failure->went_on =
        went_on_since(logged->progress_before, progress) ? ANSWER_YES : ANSWER_UNKNOWN;
    failure->went_far = went_far_since(logged->progress_before, progress);
    failure->retried = logged->retried;
    failure->came_after_steps = logged->progress_before.shown > 0;
    struct span first_line = {logged->message, logged->message + logged->first_line_length};
    failure->quote = logged->first_line_length ? quote_of(arena, first_line) : NULL;
    failure->python = stack_frames(arena, logged->stack);
    failure->kernel = dumped_kernel(&facts->output, logged->rank, error->status);
    if (!logged->reason_has_rank || process->rank == logged->reason_rank ||
        process->rank == UNKNOWN)
        failure->reason = arena_strdup(arena, logged->reason);
    failure->shapes = cudnn_log_shapes(arena, logged->cudnn_call);
    /* No later failure can have come of a dead context that the job has left behind. */
    if (!failure->went_far || !symptom_is_sticky(failure->symptom))
        keep_line_with(facts, failure->symptom,
                       failure->quote ? first_line : span_of(logged->message));
    read_message_figures(arena, process, failure, logged->message);
}

static void add_failure(struct facts *facts, struct process *process,
                        const struct logged_failure *logged, const char *status,
                        enum symptom symptom, struct progress progress)
{
    struct failure *failure = same_failure(process, status, symptom);
    if (failure) {
        if (!symptom_has(symptom, IS_OF_NCCL))
            failure->count += logged->count;
        failure->sequence = logged->line > failure->sequence ? logged->line : failure->sequence;
        if (logged->error.severity <= failure->severity)
            return;
    } else {
        failure = facts_add_failure(facts, process);
        failure->count = logged->count;
        failure->first_sequence = logged->first_line;
        failure->sequence = logged->line;
    }
    failure->status = status;
    failure->symptom = symptom;
    describe(facts, process, failure, logged, progress);
}

/* The first failure that each sort of rank raised: on NCCL's status, and on any other. */
struct first_raised {
    const struct logged_failure *of_nccl, *other;
    const struct logged_failure *ranked[SYMPTOM_COUNT]; /* raised or not */
};

static struct first_raised find_first_raised(const struct logged_failures *failures)
{
    struct first_raised first = {0};
    LIST_EACH (each, &failures->list) {
        const struct logged_failure *logged = *each;
        const struct logged_failure **kept =
            symptom_has(logged->error.symptom, IS_OF_NCCL) ? &first.of_nccl : &first.other;
        if (!*kept && logged->error.severity == SEVERITY_RAISED)
            *kept = logged;
        if (logged->rank != UNKNOWN && logged->error.severity != SEVERITY_WARNING &&
            !first.ranked[logged->error.symptom])
            first.ranked[logged->error.symptom] = logged;
    }
    return first;
}

static bool is_one_event(const struct logged_failure *one, const struct logged_failure *other)
{
    return other && other->rank != UNKNOWN &&
           !went_on_since(one->progress_before, other->progress_before);
}

/* Not all that a rank prints has its prefix: neither the device's words, nor an older traceback. */
static int64_t rank_of(const struct logged_failure *logged, const struct first_raised *first)
{
    enum symptom symptom = logged->error.symptom;
    if (logged->rank != UNKNOWN || logged->error.severity == SEVERITY_WARNING)
        return logged->rank;
    const struct logged_failure *raised = symptom_has(symptom, IS_OF_NCCL)
                                              ? first->of_nccl ?: first->other
                                              : first->other ?: first->of_nccl;
    if (logged->error.severity == SEVERITY_ERROR && is_one_event(logged, raised))
        return raised->rank;
    return is_one_event(logged, first->ranked[symptom]) ? first->ranked[symptom]->rank : UNKNOWN;
}

void add_failure_facts(const struct logged_failures *failures, struct log_processes *processes,
                       struct progress progress)
{
    struct facts *facts = processes->facts;
    size_t first = facts->processes.count;
    struct first_raised raised = find_first_raised(failures);
    bool better_known = false;
    LIST_EACH (logged, &failures->list)
        better_known |=
            !(*logged)->error.last_resort && (*logged)->error.severity != SEVERITY_WARNING;
    /* Programs warn of each place where they looked for a library, and then fail of one. */
    LIST_EACH (logged, &failures->list)
        if ((*logged)->error.symptom == SYMPTOM_LIBRARY_MISSING &&
            (*logged)->error.severity != SEVERITY_WARNING)
            keep_line_with(facts, SYMPTOM_LIBRARY_MISSING, span_of((*logged)->message));
    LIST_EACH (logged, &failures->list) {
        const struct parsed_error *error = &(*logged)->error;
        const char *status = name_of(facts, error);
        enum symptom symptom =
            error_is_bare_number(error) ? symptom_of_status(status) : error->symptom;
        if (!status || symptom == SYMPTOM_HARMLESS ||
            (error->last_resort && (better_known || error->severity == SEVERITY_WARNING)))
            continue;
        add_failure(facts, log_process(processes, rank_of(*logged, &raised)), *logged, status,
                    symptom, progress);
    }
    for (size_t i = first; i < facts->processes.count; i++)
        lend_stacks(facts->processes.items[i]);
}

const struct framework *failing_framework(const struct logged_failures *failures)
{
    for (enum severity severity = SEVERITY_RAISED; severity >= SEVERITY_ERROR; severity--)
        LIST_EACH (logged, &failures->list) {
            if ((*logged)->error.severity != severity)
                continue;
            const struct framework *framework = framework_of_output((*logged)->message);
            framework = framework ? framework : framework_of_output((*logged)->stack);
            if (framework)
                return framework;
        }
    return NULL;
}
