#include "analyzer/rules/outcomes/logged.h"

/* TensorFlow complains at every import where there is no GPU, and often where there is one. */
static bool only_complained(const struct run *run, const struct failure *failure)
{
    const struct job_output *output = &run->facts->output;
    bool warning = failure->severity == SEVERITY_WARNING;
    if (warning && output->line_with[SYMPTOM_GPU_WORKS] &&
        failure->symptom != SYMPTOM_UNSUPPORTED_GPU)
        return true;

    const char *visible = output->visible_devices;
    bool gpu_named =
        run->log_host && (run->log_host->snapshots.count || run->log_host->driver_version);
    bool gpu_meant = visible ? *visible && *visible != '-' : gpu_named;
    bool excused = output->line_with[SYMPTOM_GPU_OPTIONAL] && failure->count == 1 &&
                   failure_is(failure, ROLE_NAMES_RUNTIME_LIBRARY);
    const struct framework *framework = framework_named(output->framework);
    bool habit =
        framework && framework->flags & COMPLAINS_AT_IMPORT && failure->went_on == ANSWER_YES;
    return !gpu_meant && (excused || habit || (warning && failure->symptom == SYMPTOM_NO_CUDA));
}

/* Steps that had waited in a buffer are followed by the launcher's word that the job failed. */
static bool launcher_reports_it(const struct job_output *output, const struct failure *failure)
{
    bool reported = false;
    LIST_EACH (ending, &output->endings) {
        if (ending->line <= failure->sequence || ending->went_far)
            continue;
        if (ending->kind == LOGGED_EXCEPTION && ending->error != HOST_ERROR_SECONDHAND &&
            !(ending->of_gpu && ending->line - failure->sequence < 2))
            return false;
        reported |= ending->kind == LOGGED_STATUS && ending->status > 0;
    }
    return reported;
}

static bool ends_later(const struct job_output *output, const struct failure *failure)
{
    LIST_EACH (ending, &output->endings)
        if (ending->line > failure->sequence && !ending->went_on && ending->kind != LOGGED_STATUS)
            return true;
    return output->finish.line > failure->sequence;
}

/* A job's stdout may have been put after its stderr, so steps that only follow it prove little. */
static bool was_left_behind(const struct job_output *output, const struct failure *failure)
{
    bool finished = output->finish.line > failure->sequence && failure->went_on == ANSWER_YES;
    if (!(failure->went_far || finished) || launcher_reports_it(output, failure))
        return false;
    return failure->severity != SEVERITY_RAISED || failure->came_after_steps ||
           ends_later(output, failure);
}

bool came_at_teardown(const struct job_output *output, const struct failure *failure)
{
    return symptom_has(failure->symptom, IS_OF_NCCL) && failure->severity != SEVERITY_TRACED &&
           !failure->python.count && follows_finish(output, failure->first_sequence);
}

/* An extension that only prints this goes on, with a kernel that never runs. */
static bool runs_no_kernel(const struct failure *failure)
{
    return (failure->symptom == SYMPTOM_NO_CODE || failure->symptom == SYMPTOM_BAD_CODE) &&
           failure->severity == SEVERITY_ERROR && failure->count > 1;
}

static bool comes_of_extension(const struct failure *later, const struct failure *extension)
{
    return extension->symptom == SYMPTOM_BAD_EXTENSION && later->symptom != SYMPTOM_BAD_EXTENSION &&
           (later->symptom == SYMPTOM_COMPILATION ||
            programs_with(later->programs & extension->programs, ONLY_KERNELS));
}

/* A server that has come up, or a job that has got much further, had no need of it. */
static bool did_without_extension(const struct job_output *output, const struct process *process,
                                  const struct failure *failure)
{
    const int64_t wrapping_lines = 150; /* within which another exception may only pass it on */
    LIST_EACH (other, &process->failures)
        if (comes_of_extension(other, failure) && other->severity != SEVERITY_WARNING)
            return false;
    return failure->severity == SEVERITY_WARNING || output->finish.line > failure->sequence ||
           output->last_raised_line >
               failure->sequence + (failure->severity == SEVERITY_RAISED ? wrapping_lines : 0) ||
           output->exception.line > failure->sequence + wrapping_lines ||
           (failure->severity == SEVERITY_RAISED ? failure->went_far
                                                 : failure->went_on == ANSWER_YES);
}

/* The job says that it tries another way, or its server comes up, and nothing fails after that. */
static bool was_handled(const struct job_output *output, const struct failure *failure)
{
    if (symptom_is_sticky(failure->symptom) || symptom_is_at_start(failure->symptom))
        return false;
    if (output->serves && output->finish.line > failure->sequence)
        return true;
    return failure->retried && output->last_raised_line <= failure->sequence &&
           output->exception.line < failure->sequence && !launcher_reports_it(output, failure);
}

/* A job that someone had to stop was running, with a GPU or without. */
static bool was_stopped_later(const struct job_output *output, const struct failure *failure)
{
    LIST_EACH (ending, &output->endings)
        if (ending->line > failure->sequence &&
            (ending->kind == LOGGED_TIME_LIMIT || ending->kind == LOGGED_CANCEL ||
             ending->error == HOST_ERROR_INTERRUPT))
            return failure->severity == SEVERITY_WARNING;
    return false;
}

/* A kernel asserts as it runs, and the job hears of it only with the next error that it raises. */
static bool is_raised_late(const struct job_output *output, const struct process *process,
                           const struct failure *failure)
{
    if (failure->symptom != SYMPTOM_ASSERTION || output->last_raised_line <= failure->sequence)
        return false;
    LIST_EACH (other, &process->failures)
        if (other->severity == SEVERITY_RAISED && other->went_far)
            return false;
    return true;
}

static bool survived(const struct run *run, const struct process *process,
                     const struct failure *failure)
{
    const struct job_output *output = &run->facts->output;
    enum symptom symptom = failure->symptom;
    bool went_on = failure->went_on == ANSWER_YES;
    bool crashed_later = output->exception.quote && output->exception.line > failure->sequence;
    if (symptom == SYMPTOM_BAD_EXTENSION)
        return did_without_extension(output, process, failure);
    if (came_at_teardown(output, failure) || was_handled(output, failure) ||
        (was_left_behind(output, failure) && !is_raised_late(output, process, failure) &&
         (!symptom_is_at_start(symptom) || failure->severity == SEVERITY_RAISED) &&
         !runs_no_kernel(failure)))
        return true;
    if (symptom_is_sticky(symptom))
        return false;
    /* Output that was buffered often follows a traceback, so only a later exception clears one. */
    if (failure->severity == SEVERITY_RAISED)
        return went_on && (crashed_later || output->last_raised_line > failure->sequence);
    if (symptom_is_at_start(symptom))
        return (crashed_later && log_ends_off_gpu(run)) || only_complained(run, failure) ||
               was_stopped_later(output, failure);
    if (runs_no_kernel(failure))
        return false;
    return (failure->severity == SEVERITY_WARNING && symptom != SYMPTOM_NO_CODE) || went_on;
}

/* Of the failures that were not got over, the first with the highest priority decides. */
enum priority {
    PRIORITY_TEARDOWN,
    PRIORITY_VAGUE_WARNING,
    PRIORITY_WARNING,
    PRIORITY_ERROR_AT_START, /* one framework in a log may complain while another does the work */
    PRIORITY_ORDINARY,
};

static enum priority priority_of(const struct failure *failure)
{
    if (failure_is(failure, ROLE_TEARS_DOWN))
        return PRIORITY_TEARDOWN;
    if (failure->severity == SEVERITY_WARNING && !symptom_is_sticky(failure->symptom))
        return symptom_is_vague(failure->symptom) ? PRIORITY_VAGUE_WARNING : PRIORITY_WARNING;
    if (failure->severity == SEVERITY_ERROR && symptom_is_at_start(failure->symptom))
        return PRIORITY_ERROR_AT_START;
    return PRIORITY_ORDINARY;
}

static bool goes_before(const struct failure *one, const struct failure *other)
{
    return priority_of(one) != priority_of(other) ? priority_of(one) > priority_of(other)
                                                  : one->first_sequence < other->first_sequence;
}

/* Whether a specific failure is the trouble that a vaguer one also reports. */
static bool explains(const struct failure *specific, const struct failure *vague)
{
    enum symptom symptom = specific->symptom;
    /* A handle that was never made is a bad parameter to the next call. */
    bool follows = symptom == SYMPTOM_BAD_PARAM || symptom == SYMPTOM_NOT_SUPPORTED;
    if (symptom == SYMPTOM_ASSERTION && vague->symptom == SYMPTOM_ILLEGAL_ACCESS)
        return true;
    if (comes_of_extension(vague, specific))
        return true;
    /* NCCL warns of each call that failed on the way out, and then of what it was doing. */
    if (specific->nccl_trouble == NCCL_TROUBLE_SHARED_MEMORY ||
        specific->nccl_trouble == NCCL_TROUBLE_SHARED_GPU)
        return symptom_is_vague(vague->symptom) && !symptom_has(vague->symptom, IS_OF_NCCL) &&
               failure_is(vague, ROLE_IN_NCCL);
    return symptom_is_vague(vague->symptom) && !symptom_is_vague(symptom) && !follows &&
           !symptom_is_sticky(vague->symptom) && priority_of(specific) == PRIORITY_ORDINARY;
}

static struct judged_failure *find_deciding(const struct process_outcome *outcome)
{
    struct judged_failure *best = NULL;
    EACH_FAILURE (judged, outcome)
        if (judged->outcome != OUTCOME_RECOVERED &&
            (!best || goes_before(judged->failure, best->failure)))
            best = judged;
    EACH_FAILURE (judged, outcome)
        if (best && judged->outcome != OUTCOME_RECOVERED &&
            explains(judged->failure, best->failure))
            best = judged;
    return best;
}

/* The same fault, raised, has the traceback and the figures that a logged line may lack. */
static struct judged_failure *as_raised(const struct process_outcome *outcome,
                                        struct judged_failure *logged)
{
    if (logged->failure->severity != SEVERITY_RAISED)
        EACH_FAILURE (judged, outcome)
            if (judged->failure->severity == SEVERITY_RAISED &&
                judged->outcome != OUTCOME_RECOVERED &&
                judged->failure->symptom == logged->failure->symptom)
                return judged;
    return logged;
}

/* The runtime's numbers depend on its version, unless another line names the same symptom. */
static bool known_by_number_alone(const struct process_outcome *outcome,
                                  const struct failure *failure)
{
    LIST_EACH (other, &outcome->process->failures)
        if (other->symptom == failure->symptom &&
            (!other->by_number || failure_is(other, ROLE_DRIVER_STATUS)))
            return false;
    return true;
}

/* The job may have gone on in words that show no progress to this reader. */
static bool may_have_been_survived(const struct job_output *output, const struct failure *failure,
                                   bool fatal)
{
    const int64_t winding_up_lines = 200;
    if (failure->severity == SEVERITY_RAISED)
        return failure->went_far && !launcher_reports_it(output, failure);
    return !fatal && !symptom_is_at_start(failure->symptom) &&
           output->lines - failure->sequence > winding_up_lines &&
           !launcher_reports_it(output, failure);
}

void find_logged_outcome(const struct run *run, struct process_outcome *outcome)
{
    EACH_FAILURE (judged, outcome)
        judged->outcome =
            survived(run, outcome->process, judged->failure) ? OUTCOME_RECOVERED : OUTCOME_UNKNOWN;
    struct judged_failure *deciding = find_deciding(outcome);
    if (!deciding)
        return;
    const struct failure *first = deciding->failure;
    deciding = as_raised(outcome, deciding);
    const struct failure *failure = deciding->failure;
    EACH_FAILURE (judged, outcome)
        if (judged->failure->severity == SEVERITY_WARNING &&
            judged->failure->symptom != SYMPTOM_UNSUPPORTED_GPU &&
            judged->failure->sequence < failure->first_sequence)
            judged->outcome = OUTCOME_RECOVERED;

    bool fatal = symptom_is_sticky(first->symptom) || first->severity == SEVERITY_RAISED ||
                 run->facts->output.last_raised_line >= first->sequence;
    /* TensorFlow, JAX and ONNX Runtime word a shortage of the host's memory in the same way. */
    bool ambiguous = known_by_number_alone(outcome, first) ||
                     (first->symptom == SYMPTOM_NO_MEMORY && failure->quote &&
                      !failure_is(failure, ROLE_NAMES_GPU));
    outcome->at_most = fatal && failure->went_on != ANSWER_YES && !ambiguous ? CONFIDENCE_CERTAIN
                                                                             : CONFIDENCE_LIKELY;
    if (may_have_been_survived(&run->facts->output, failure, fatal))
        outcome->at_most = CONFIDENCE_POSSIBLE;
    set_deciding(outcome, deciding, fatal ? OUTCOME_FATAL : OUTCOME_UNKNOWN);
}
