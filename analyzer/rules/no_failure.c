#include "analyzer/rules/no_failure.h"

#include <signal.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/conclusion.h"
#include "analyzer/rules/context_open.h"
#include "analyzer/rules/endings/describe.h"
#include "analyzer/rules/endings/origin.h"
#include "analyzer/rules/outcomes/logged.h"
#include "analyzer/rules/stalls/hang.h"
#include "analyzer/rules/unrecognised.h"

static void advise_off_gpu(struct verdict *verdict, const struct run *run)
{
    static const struct {
        enum symptom symptom;
        enum sentence advice;
    } hints[] = {
        {SYMPTOM_HOST_KILLED, SENTENCE_ASK_FOR_RAM},
        {SYMPTOM_FORKED, SENTENCE_FORKED_WORKER},
        {SYMPTOM_SHIM_REFUSED, SENTENCE_UNSET_PRELOAD},
    };
    const struct job_output *output = &run->facts->output;
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        const char *line = output->line_with[hints[i].symptom];
        if (!line || (hints[i].symptom == SYMPTOM_FORKED && !output->forked_with_cuda))
            continue;
        /* The ending has judged such a line already, by what became of the processes. */
        if (hints[i].symptom == SYMPTOM_HOST_KILLED && verdict->finding != FINDING_NO_FAILURE &&
            verdict->finding != FINDING_HOST_ERROR)
            continue;
        add_message(run->arena, &verdict->evidence, SAY(run->arena, LOG_SAYS, line));
        add_message(run->arena, &verdict->advice, SAY_SENTENCE(run->arena, hints[i].advice));
    }
}

static void describe_recovered(struct verdict *verdict, const struct run *run,
                               const outcome_list *outcomes, bool went_well)
{
    struct arena *arena = run->arena;
    int64_t recovered = 0;
    const struct judged_failure *without_gpu = NULL;
    LIST_EACH (outcome, outcomes) {
        EACH_FAILURE (judged, outcome) {
            if (!judged->failure || judged->outcome != OUTCOME_RECOVERED || outcome->superseded)
                continue;
            if (came_at_teardown(&run->facts->output, judged->failure))
                add_message(arena, &verdict->evidence,
                            SAY(arena, FAILED_AT_TEARDOWN, judged->failure->status));
            else
                recovered += judged->failure->count;
            if (symptom_is_at_start(root_symptom(judged->failure)) &&
                judged->failure->symptom != SYMPTOM_BAD_EXTENSION && judged->process->work <= 0)
                without_gpu = judged;
        }
    }
    if (!without_gpu) {
        if (recovered)
            add_message(arena, &verdict->evidence, SAY(arena, WENT_ON, recovered));
        return;
    }
    add_message(arena, &verdict->evidence,
                SAY(arena, WENT_ON_WITHOUT_GPU, without_gpu->failure->status));
    add_message(arena, &verdict->advice, SAY(arena, ASK_DOCTOR_WHY));
    if (went_well)
        return;
    *LIST_PUSH(arena, &verdict->candidates) = without_gpu->cause;
    /* The driver is asked only once, so a later demand for a GPU fails with no call to see. */
    if (!run->facts->output.exception.quote && without_gpu->process->traced &&
        !failure_is(without_gpu->failure, ROLE_RUNTIME_CALL))
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
}

/* JAX and TensorFlow refuse a request themselves once their pool is full, and only say so. */
static void allow_for_full_pool(struct verdict *verdict, const struct run *run,
                                const outcome_list *outcomes)
{
    if (run->facts->output.lines)
        return;
    LIST_EACH (outcome, outcomes) {
        const struct framework *framework = outcome->process->framework;
        if (!framework || !framework->preallocation.variable || outcome->superseded ||
            outcome->ending != ENDING_EXIT || !ended_badly(outcome) ||
            !outcome->process->memory_tables.count)
            continue;
        add_message(run->arena, &verdict->unchecked,
                    SAY(run->arena, POOL_MAY_BE_FULL, framework->name));
        *LIST_PUSH(run->arena, &verdict->candidates) = CAUSE_OOM;
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
        return;
    }
}

/* A log that shows no cause for the end, or no end, may hide one on the GPU's side. */
static void doubt_silent_log(struct verdict *verdict, const struct run *run,
                             const struct job_ending *ending)
{
    const struct job_output *output = &run->facts->output;
    const struct process_ending *origin = ending->origin;
    bool passed_on = verdict->finding == FINDING_HOST_ERROR && origin && origin->raised &&
                     origin->exception->error == HOST_ERROR_SECONDHAND;
    bool stops_at_start =
        verdict->finding == FINDING_NO_FAILURE && !output->progressed && !output->finish.quote;
    if (stops_at_start)
        add_message(run->arena, &verdict->unchecked, SAY(run->arena, END_NOT_LOGGED));
    else if (verdict->finding == FINDING_CRASH)
        add_message(run->arena, &verdict->unchecked, SAY(run->arena, CRASH_MAY_BE_GPUS));
    if (stops_at_start || passed_on || verdict->finding == FINDING_CRASH ||
        verdict->finding == FINDING_EXIT)
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
}

static void describe_none(struct verdict *verdict, const struct run *run,
                          const outcome_list *outcomes, const struct job_ending *ending,
                          bool went_well)
{
    struct arena *arena = run->arena;
    const struct job_output *output = &run->facts->output;
    const char *not_understood =
        went_well || output->unknown_error.went_on ? NULL : output->unknown_error.quote;
    verdict->confidence =
        went_well && !verdict->unchecked.count ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    if (not_understood)
        add_message(arena, &verdict->unchecked, SAY(arena, NOT_UNDERSTOOD, not_understood));
    if ((output->partial || not_understood) && !run->traced)
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
    verdict->finding = FINDING_NO_FAILURE;
    verdict->detail = run->traced ? SAY(arena, NO_FAILURE_TRACED) : SAY(arena, NO_FAILURE_LOGGED);
    *LIST_PUSH(arena, &verdict->candidates) = CAUSE_NONE;

    if (output->line_with[SYMPTOM_SHIM_REFUSED] && !output->exception.quote && !went_well) {
        verdict->finding = FINDING_PRELOAD_REFUSED;
        verdict->detail = SAY(arena, PRELOAD_REFUSED);
    } else if (went_well) {
        explain_clean_end(verdict, run, ending);
    } else {
        explain_ending(verdict, run, ending);
    }
    if (output->finish.quote && !output->finish.went_on && verdict->finding == FINDING_NO_FAILURE &&
        !run->traced)
        add_message(arena, &verdict->evidence, SAY(arena, LOG_SAYS, output->finish.quote));
    advise_off_gpu(verdict, run);
    describe_recovered(verdict, run, outcomes, went_well);
    allow_for_full_pool(verdict, run, outcomes);
    if (output->may_follow_failure) {
        add_message(arena, &verdict->unchecked, SAY(arena, MAY_FOLLOW_FAILURE));
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
    }
    if (!run->traced && !run->facts->commands.count)
        doubt_silent_log(verdict, run, ending);
    if (!went_well)
        doubt_unrecognised_error(verdict, run, ending);
}

static bool all_went_well(const struct run *run, const outcome_list *outcomes)
{
    LIST_EACH (outcome, outcomes)
        if (outcome->process->traced && !ended_well(outcome) && !outcome->superseded)
            return false;
    return run->traced && commands_succeeded(run);
}

/* The process whose setup stands for the job's; NULL if none called CUDA. */
static const struct process_outcome *
find_subject(const struct run *run, const outcome_list *outcomes, const struct job_ending *ending)
{
    const struct process *origin = first_to_end_by_itself(ending);
    LIST_EACH (outcome, outcomes)
        if (outcome->process == origin && origin->traced)
            return outcome;
    const struct process_outcome *subject = first_to_end_badly(outcomes);
    LIST_EACH (outcome, outcomes)
        if (!subject && !outcome->superseded && (outcome->process->traced || !run->traced))
            subject = outcome;
    return subject;
}

/* A GPU that failed under one rank may leave the others nothing but a time-out. */
static const struct process *find_hardware_victim(const struct run *run,
                                                  const outcome_list *outcomes)
{
    LIST_EACH (outcome, outcomes) {
        if (ended_well(outcome) || outcome->superseded)
            continue;
        struct arena scratch = {0};
        struct rule_context *trial =
            context_open(&scratch, run, (struct rule_subject){.process = outcome->process});
        check_hardware(trial);
        bool found = trial->findings.count && best_finding(trial)->weight >= WEIGHT_POSSIBLE;
        arena_release(&scratch);
        if (found)
            return outcome->process;
    }
    return NULL;
}

/* A kill can itself leave an Xid, and an exception has a cause of its own. */
static bool ended_unexplained(const struct job_ending *ending, const struct process *process)
{
    const struct process_ending *origin = ending->origin;
    return first_to_end_by_itself(ending) == process &&
           (origin->kind == ENDING_KIND_EXIT ||
            (origin->kind == ENDING_KIND_SIGNAL && origin->signal != SIGKILL &&
             origin->signal != SIGTERM));
}

static void check_circumstances(struct rule_context *context, const struct hang *hang,
                                bool went_well)
{
    const struct run *run = context->run;
    const struct job_output *output = context->output;
    bool explained = went_well || log_ends_off_gpu(run);
    bool only_setup = !run->traced && !run->facts->commands.count && !output->exception.quote &&
                      !output->progressed;
    bool never_started = hang->call && context->process->work <= 0;
    if (!run->traced && !explained)
        check_kernel_fault(context);
    if (only_setup)
        check_driver_fault(context);
    if (only_setup || (!explained && !hang->stall && (hang->detail || never_started)))
        check_arch_mismatch(context);
    if (!run->traced && !context->findings.count)
        context->unchecked.count = 0;
}

void judge_without_failure(struct verdict *verdict, const struct run *run,
                           const outcome_list *outcomes, const struct job_ending *ending)
{
    struct arena *arena = run->arena;
    struct hang hang =
        origin_explains_hang(ending) ? (struct hang){0} : find_hang(run, outcomes, verdict->stalls);
    const struct process_outcome *subject =
        hang.owner ? hang.owner : find_subject(run, outcomes, ending);
    if (!subject && hang.detail) {
        describe_hang(verdict, run, outcomes, &hang);
        return;
    }
    if (!subject) {
        verdict->finding = FINDING_NO_CUDA_CALL;
        verdict->confidence = CONFIDENCE_LIKELY;
        verdict->detail = SAY(arena, NO_CUDA_CALL);
        if (explain_ending(verdict, run, ending))
            add_message(arena, &verdict->evidence, SAY(arena, NO_CUDA_CALL));
        return;
    }

    bool went_well = all_went_well(run, outcomes);
    const struct process *victim = went_well ? NULL : find_hardware_victim(run, outcomes);
    struct rule_context *context = context_open(
        arena, run, (struct rule_subject){.process = victim ? victim : subject->process});
    if (victim)
        check_hardware(context);
    else if (ended_unexplained(ending, subject->process))
        check_unreported_fault(context);
    check_circumstances(context, &hang, went_well);
    conclude(verdict, context, CONFIDENCE_LIKELY);
    if (hang.call && !hang.stall) {
        const struct message *who = name_process(arena, subject->process);
        add_message(arena, &verdict->evidence,
                    hang.call->seconds < 0
                        ? SAY(arena, LAST_SEEN_IN, who, hang.call->call)
                        : SAY(arena, LAST_SEEN_INTO, who, hang.call->seconds, hang.call->call));
        if (!hang.may_be_victim)
            verdict->where = user_frame(&hang.call->python);
    }
    if (verdict->cause == CAUSE_NONE && hang.detail) {
        describe_hang(verdict, run, outcomes, &hang);
    } else if (verdict->cause == CAUSE_NONE) {
        describe_none(verdict, run, outcomes, ending, went_well);
    } else if (victim || !hang.detail || !hang.may_be_victim) {
        verdict->process = context->process;
        verdict->process_failed = victim || !hang.detail;
    }
}
