#include <signal.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/outcomes.h"

enum {
    /* A program that gives up for want of a GPU does so at once; Python then takes time to end. */
    GIVING_UP_SECONDS = 3,
    /* Even with loggers to flush, a job that a failure has ended is gone by then. */
    WINDING_UP_SECONDS = 60,
};

bool ended_well(const struct story *story)
{
    return story->ending == ENDING_EXIT && story->ending_code == 0;
}

bool ended_badly(const struct story *story)
{
    return story->ending == ENDING_SIGNAL ||
           (story->ending == ENDING_EXIT && story->ending_code != 0);
}

static bool is_sticky(const struct failure *failure)
{
    return failure->context == CONTEXT_DEAD || symptom_is_sticky(deepest_symptom(failure));
}

int64_t telling_sequence(const struct failure *failure)
{
    return is_sticky(failure) ? failure->first_sequence : failure->sequence;
}

double telling_time(const struct failure *failure)
{
    return is_sticky(failure) && failure->first_time != UNKNOWN ? failure->first_time
                                                                : failure->time;
}

void decide(struct story *story, struct judged_failure *deciding, enum outcome outcome)
{
    for (size_t i = 0; i < story->process->failures.count; i++) {
        struct judged_failure *judged = &story->failures[i];
        if (judged->outcome != OUTCOME_RECOVERED)
            judged->outcome = OUTCOME_FOLLOW_ON;
    }
    deciding->outcome = outcome;
    story->deciding = deciding;
}

static void find_ending(const struct run *run, struct story *story)
{
    const struct process *process = story->process;
    story->ending = process->ending;
    story->ending_code = process->ending_code;
    if (process->ending != ENDING_UNKNOWN)
        return;
    LIST_EACH (command, &run->facts->commands) {
        if (!text_equals(command->host, process->host))
            continue;
        /* Forked workers leave by _exit; a command that succeeded had no quarrel with them. */
        if (command->pid == process->pid || command_exited_with_0(command)) {
            story->ending = command->ending;
            story->ending_code = command->ending_code;
        }
    }
}

static bool outlived(const struct process *process, const struct failure *failure, int seconds)
{
    return process->end_time != UNKNOWN && failure->time != UNKNOWN &&
           process->end_time - failure->time > seconds;
}

static bool from_pytorch(const struct failure *failure)
{
    return failure_mentions(failure, "libc10") || failure_mentions(failure, "libtorch") ||
           failure_mentions(failure, "-packages/torch/");
}

static bool asks_for_gpus(const struct failure *failure)
{
    return symptom_is_at_start(deepest_symptom(failure)) &&
           (text_contains(failure->call, "GetDeviceCount") ||
            text_contains(failure->call, "DeviceGetCount") ||
            text_equals(failure->call, "cuInit") || text_equals(failure->call, "dlopen") ||
            text_contains(failure->call, "GetVersion"));
}

/* "Is there a GPU?" may be answered no, and the job go on without one. */
static bool only_asked(const struct run *run, const struct story *story,
                       const struct failure *failure)
{
    if (!asks_for_gpus(failure) || story->process->forked)
        return false;
    if (outlived(story->process, failure, WINDING_UP_SECONDS))
        return true;
    if (from_pytorch(failure) && failure->python.count)
        return !failure_mentions(failure, "_lazy_init") &&
               !text_equals(failure->python.items[0].function, "set_device");
    if (failure_mentions(failure, "tensorflow") || failure_mentions(failure, "xla_") ||
        failure_mentions(failure, "-packages/jax") || failure_mentions(failure, "is_available") ||
        log_ends_off_gpu(run))
        return true;
    if (story->ending == ENDING_SIGNAL && story->ending_code != SIGABRT)
        return true;
    return outlived(story->process, failure, GIVING_UP_SECONDS);
}

/* Before CUDA 11, asking about memory that is not pinned fails, and the caller clears the error. */
static bool clears_pointer_query(const struct failure *failure)
{
    return text_equals(failure->call, "cudaGetLastError") &&
           text_equals(failure->status, "cudaErrorInvalidValue") &&
           (failure_mentions(failure, "pin_memory") || failure_mentions(failure, "is_pinned"));
}

/* PyTorch empties its cache and asks again, so a refusal that stands comes twice. */
static bool retried_with_success(const struct process *process, const struct failure *failure)
{
    if (!text_equals(failure->call, "cudaMalloc") || failure->count > 1 ||
        deepest_symptom(failure) != SYMPTOM_NO_MEMORY ||
        !failure_mentions(failure, "libc10_cuda") ||
        process_setting(process, "PYTORCH_NO_CUDA_MEMORY_CACHING"))
        return false;
    LIST_EACH (other, &process->failures)
        if (other != failure && other->requested_bytes == failure->requested_bytes &&
            other->went_on != ANSWER_YES)
            return false;
    return true;
}

static bool survived(const struct run *run, const struct story *story,
                     const struct failure *failure)
{
    const struct process *process = story->process;
    enum symptom symptom = deepest_symptom(failure);
    if (is_sticky(failure)) /* but for a job that reset the device */
        return failure->went_on == ANSWER_YES && ended_well(story);
    if (failure->went_on == ANSWER_YES || ended_well(story) || symptom == SYMPTOM_HARMLESS)
        return true;
    bool after_exit = process->ending == ENDING_EXIT && process->end_time != UNKNOWN &&
                      failure->first_time > process->end_time;
    bool nccl_probing = symptom == SYMPTOM_NO_CODE && failure_mentions(failure, "libnccl") &&
                        !text_contains(failure->call, "Launch");
    /* PyTorch raises what it cannot get past, so an exception of another sort means that it did. */
    bool caught = from_pytorch(failure) && log_ends_off_gpu(run);
    return after_exit || nccl_probing || caught || only_asked(run, story, failure) ||
           retried_with_success(process, failure) || clears_pointer_query(failure);
}

/* Refusals that a search for an algorithm meets on its way. */
static bool is_probing(const struct failure *failure)
{
    enum symptom symptom = deepest_symptom(failure);
    return failure->call_succeeded ||
           ((symptom == SYMPTOM_NOT_SUPPORTED || symptom == SYMPTOM_BLAS_REFUSED ||
             symptom == SYMPTOM_NO_CODE || symptom == SYMPTOM_BAD_PARAM) &&
            (text_equals(failure->call, "cudnnBackendFinalize") ||
             text_contains(failure->call, "WorkspaceSize") ||
             text_contains(failure->call, "Heuristic")));
}

/* The job moved to another line, or to an algorithm with less workspace, and failed there for a
 * reason of another sort. */
static bool moved_past(const struct failure *failure, const struct failure *last)
{
    const struct python_frame *here = user_frame(&failure->python),
                              *there = user_frame(&last->python);
    enum symptom later = deepest_symptom(last);
    bool other_line =
        here && there && (here->line != there->line || !text_equals(here->file, there->file));
    bool other_algorithm = text_equals(failure->call, "cudaMalloc") && last->shapes.tensors.count &&
                           later != SYMPTOM_NOT_SUPPORTED && later != SYMPTOM_DNN_ALLOC;
    return (other_line || other_algorithm) && failure->tid == last->tid &&
           !symptom_is_vague(later) && later != SYMPTOM_BAD_PARAM && later != SYMPTOM_BAD_CAPTURE &&
           later != deepest_symptom(failure) && !is_sticky(failure);
}

static struct judged_failure *find_by_id(const struct story *story, int64_t id)
{
    for (size_t i = 0; i < story->process->failures.count; i++)
        if (story->failures[i].failure->id == id)
            return &story->failures[i];
    return NULL;
}

/* The lower decides. */
static int standing(const struct story *story, const struct failure *failure)
{
    bool echo = failure->echo_of != UNKNOWN && find_by_id(story, failure->echo_of);
    if (echo)
        return 5;
    if (is_sticky(failure))
        return 0;
    if (is_probing(failure))
        return deepest_symptom(failure) == SYMPTOM_NO_MEMORY ? 3 : 4;
    return asks_for_gpus(failure) ? 2 : 1;
}

/* An echo shares the fate of its origin, but one that is read late brings the origin back. */
static void settle_echoes(struct story *story)
{
    for (size_t i = 0; i < story->process->failures.count; i++) {
        struct judged_failure *echo = &story->failures[i];
        int64_t id = echo->failure->echo_of;
        struct judged_failure *origin = id == UNKNOWN ? NULL : find_by_id(story, id);
        if (!origin || echo->outcome == OUTCOME_RECOVERED || origin->outcome != OUTCOME_RECOVERED)
            continue;
        if (origin->failure->went_on == ANSWER_YES)
            origin->outcome = OUTCOME_UNKNOWN;
        else
            echo->outcome = OUTCOME_RECOVERED;
    }
}

static struct judged_failure *find_deciding(struct story *story)
{
    struct judged_failure *end = story->failures + story->process->failures.count;
    const struct failure *last = NULL;
    for (struct judged_failure *judged = story->failures; judged < end; judged++)
        if (judged->outcome != OUTCOME_RECOVERED && standing(story, judged->failure) <= 1 &&
            (!last || judged->failure->sequence > last->sequence))
            last = judged->failure;

    struct judged_failure *best = NULL;
    int best_standing = 0;
    for (struct judged_failure *judged = story->failures; judged < end; judged++) {
        if (judged->outcome != OUTCOME_RECOVERED && last && moved_past(judged->failure, last))
            judged->outcome = OUTCOME_RECOVERED;
        if (judged->outcome == OUTCOME_RECOVERED)
            continue;
        int its_standing = standing(story, judged->failure);
        if (!best || its_standing < best_standing ||
            (its_standing == best_standing &&
             telling_sequence(judged->failure) < telling_sequence(best->failure))) {
            best = judged;
            best_standing = its_standing;
        }
    }
    /* What came before the deciding failure cannot follow from it. */
    for (struct judged_failure *judged = story->failures; best && judged < end; judged++)
        if (judged != best && judged->failure->sequence < telling_sequence(best->failure) &&
            !is_sticky(judged->failure))
            judged->outcome = OUTCOME_RECOVERED;
    return best;
}

static bool stopped_from_outside(const struct story *story)
{
    int64_t signal = story->ending_code;
    return story->ending == ENDING_SIGNAL &&
           (signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP);
}

void settle_trace(const struct run *run, struct story *story)
{
    find_ending(run, story);
    for (size_t i = 0; i < story->process->failures.count; i++)
        story->failures[i].outcome =
            survived(run, story, story->failures[i].failure) ? OUTCOME_RECOVERED : OUTCOME_UNKNOWN;
    settle_echoes(story);
    struct judged_failure *deciding = find_deciding(story);
    if (!deciding)
        return;

    const struct failure *failure = deciding->failure;
    bool fatal = is_sticky(failure) ? !ended_well(story)
                                    : ended_badly(story) && !stopped_from_outside(story) &&
                                          !outlived(story->process, failure, WINDING_UP_SECONDS);
    /* Python jobs catch a refusal as a matter of course; only their traceback shows if one did. */
    bool may_be_caught = failure->python.count && deepest_symptom(failure) == SYMPTOM_NO_MEMORY;
    story->at_most = fatal && !may_be_caught ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    if (is_probing(failure) || (asks_for_gpus(failure) && !from_pytorch(failure)))
        story->at_most = fatal ? CONFIDENCE_LIKELY : CONFIDENCE_POSSIBLE;
    decide(story, deciding, fatal ? OUTCOME_FATAL : OUTCOME_UNKNOWN);
}
