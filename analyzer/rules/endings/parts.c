/* Whether each process ended by itself, for want of a peer, or because it was told to. */
#include <math.h>
#include <signal.h>
#include <string.h>

#include "analyzer/rules/endings/host_memory.h"
#include "analyzer/rules/endings/job_ending.h"
#include "analyzer/rules/root_error.h"

enum {
    OUTLIVED_SECONDS = 60 /* a job that a process's death ends is gone by then */
};

/* What the processes have in common, for judging each. */
struct survey {
    const struct run *run;
    const struct job_ending *job;
    struct table first_death; /* of a traced process, by host */
    double first_victim_end;
    double last_start, last_end; /* of the processes that can be what ended the job */
    size_t silent;               /* they left no status */
    size_t aborted;
    bool has_log;
};

static void note_death(struct survey *survey, const struct process_ending *ending)
{
    if (!ending->death || !ending->process->host || ending->status == 0 || ending->process->forked)
        return;
    struct table_entry *entry =
        table_text_entry(survey->run->arena, &survey->first_death, ending->process->host);
    const struct process_ending *known = entry->value;
    if (!known || ending->death->order < known->death->order)
        entry->value = (void *)ending;
}

static struct survey survey_of(const struct run *run, const struct job_ending *job)
{
    struct survey survey = {
        .run = run, .job = job, .first_victim_end = INFINITY, .has_log = stderr_was_read(run)};
    bool succeeded = run->facts->commands.count && commands_succeeded(run);
    LIST_EACH (each, &job->processes) {
        const struct process_ending *ending = *each;
        note_death(&survey, ending);
        survey.aborted += ending->signal == SIGABRT;
        if (ending->lost_peer && ending->time != UNKNOWN)
            survey.first_victim_end = fmin(survey.first_victim_end, ending->time);
        if (!ending->process->traced || ending->process->forked || ending->launcher)
            continue;
        survey.silent += is_silent(ending);
        if (ending->status != 0 || succeeded) {
            survey.last_start = fmax(survey.last_start, ending->process->start_time);
            survey.last_end = fmax(survey.last_end, ending->time);
        }
    }
    return survey;
}

static bool died_after_a_peer(const struct survey *survey, const struct process_ending *ending)
{
    const char *host = ending->process->host;
    const struct process_ending *first =
        ending->death && host ? table_find(&survey->first_death, host, strlen(host)) : NULL;
    return survey->job->several && first && first->death->order < ending->death->order;
}

static bool is_crash(int64_t signal)
{
    return signal != UNKNOWN && signal != SIGKILL && !signal_is_request((int)signal);
}

/* A traceback alone does not show it: jobs print those of exceptions that they catch. */
static bool was_raised(const struct survey *survey, const struct process_ending *ending)
{
    const struct logged_ending *exception = ending->exception;
    if (!exception || ending->status == 0 || ending->gpu_exception)
        return false;
    bool at_top = exception->start == STARTS_AT_TOP;
    if (ending->lost_peer && ending->process->rank != UNKNOWN &&
        (!at_top ||
         (ending->lost_peer->start == STARTS_AT_TOP && ending->lost_peer->line > exception->line)))
        return false;
    if (exception->error == HOST_ERROR_INTERRUPT)
        return false;
    if (raised_before_request(survey->job, ending))
        return true;
    if (ending->status != UNKNOWN)
        return at_top || !(ending->status == 1 ? exception->went_far : exception->went_on);
    if (is_silent(ending))
        return (at_top ? !exception->went_far : !exception->went_on) &&
               survey->job->request.kind <= REQUEST_SIGNAL &&
               (at_top || survey->job->request.kind == REQUEST_NONE);
    if (!at_top || exception->went_on)
        return false;
    /* It may crash, or be ended by its launcher, while it winds up. */
    if (is_crash(ending->signal))
        return !ending->crash || !ending->crash->python.count || ending->crash->other_thread;
    bool by_launcher = ending->stopped || (ending->signal == SIGTERM && survey->job->several);
    return by_launcher && survey->job->request.kind <= REQUEST_SIGNAL &&
           (survey->job->peer_lost || survey->job->request.kind == REQUEST_NONE);
}

/* NCCL's watchdog aborts from a thread with no Python, and seldom in the middle of work. */
static bool aborted_by_itself(const struct survey *survey, const struct process_ending *ending)
{
    const struct logged_ending *crash = ending->crash;
    const struct death *death = ending->death;
    if (crash && crash->python.count && !crash->other_thread)
        return ending->process->rank != UNKNOWN || ending->process->traced ||
               !survey->job->peer_lost;
    if (death && death->quiet_seconds != UNKNOWN && death->quiet_seconds <= WORKING_SECONDS)
        return !died_after_a_peer(survey, ending);
    if (survey->job->peer_lost)
        return false;
    return ending->process->traced ? !ending->process->collectives.communicators.count
                                   : survey->aborted == 1;
}

/* An exit status or an abort looks the same in the rank that began it and in those that lost it. */
static enum ending_part part_of_unexplained(const struct survey *survey,
                                            const struct process_ending *ending)
{
    const struct job_ending *job = survey->job;
    if (ending->launcher)
        return ENDED_UNCLEAR;
    if (!job->several)
        return ENDED_BY_ITSELF;
    if (ending->signal == SIGABRT && !aborted_by_itself(survey, ending))
        return job->peer_lost ? ENDED_BY_PEER : ENDED_UNCLEAR;
    if (ending->signal == SIGABRT)
        return ENDED_BY_ITSELF;
    if (job->unranked_victims || (job->peer_lost && ending->process->rank == UNKNOWN))
        return ENDED_UNCLEAR;
    if (job->peer_lost)
        return is_first_seen(ending) ||
                       (ending->time != UNKNOWN && ending->time <= survey->first_victim_end)
                   ? ENDED_BY_ITSELF
                   : ENDED_UNCLEAR;
    /* With no log, a rank that left no status may have been killed first, or have hung. */
    return survey->has_log || !survey->silent ? ENDED_BY_ITSELF : ENDED_UNCLEAR;
}

static enum ending_part part_of_signalled(const struct survey *survey,
                                          const struct process_ending *ending)
{
    const struct job_ending *job = survey->job;
    if (ending->stopped || died_after_a_peer(survey, ending))
        return ENDED_FROM_OUTSIDE;
    if (ending->signal == SIGKILL) {
        bool order_known = (job->request.received && ending->time != UNKNOWN) ||
                           (job->request.logged && ending->report);
        return job->request.kind > REQUEST_SIGNAL && !order_known ? ENDED_FROM_OUTSIDE
                                                                  : ENDED_BY_ITSELF;
    }
    /* Someone sent it to this rank alone. */
    return job->several && is_first_seen(ending) && !job->request.kind ? ENDED_BY_ITSELF
                                                                       : ENDED_FROM_OUTSIDE;
}

/* As a job does that saves a checkpoint on SIGTERM, and leaves its work unfinished. */
static bool obeyed_request(const struct job_ending *job, const struct process_ending *ending)
{
    const struct received_signal *received = job->request.received;
    return received && (received->number == SIGTERM || received->number == SIGINT) &&
           ending->process->traced && ended_after_request(job, ending);
}

static enum ending_part part_of(const struct survey *survey, const struct process_ending *ending)
{
    const struct job_ending *job = survey->job;
    const struct process_outcome *outcome = ending->outcome;
    if (ending->status == 0)
        return obeyed_request(job, ending) ? ENDED_FROM_OUTSIDE : ENDED_WELL;
    if (outcome && outcome->ending == ENDING_RUNNING && is_silent(ending))
        return NOT_ENDED;
    if (oom_is_shown(&ending->oom))
        return ENDED_BY_ITSELF;
    const struct judged_failure *deciding = outcome ? outcome->deciding : NULL;
    if (deciding &&
        (deciding->outcome == OUTCOME_FOLLOW_ON || failure_comes_of_peer(deciding->failure)))
        return ENDED_BY_PEER;
    if (ended_after_request(job, ending) ||
        (ending->worker.died && signal_is_request((int)ending->worker.signal)))
        return ending->lost_peer ? ENDED_BY_PEER : ENDED_FROM_OUTSIDE;
    if (ending->worker.died)
        return ENDED_BY_ITSELF;
    if (ending->raised) {
        bool doubtful = ending->exception->error == HOST_ERROR_SECONDHAND && job->peer_lost;
        return doubtful ? ENDED_UNCLEAR : ENDED_BY_ITSELF;
    }
    /* The lines with no rank are of many processes, so a victim among them explains no crash. */
    bool own_signal = is_crash(ending->signal) && ending->signal != SIGABRT;
    bool killed_first = ending->signal == SIGKILL && ending->process->rank == UNKNOWN;
    if (ending->lost_peer && !(ending->process->rank == UNKNOWN && own_signal) && !killed_first)
        return ENDED_BY_PEER;
    if (own_signal)
        return ending->stopped ? ENDED_FROM_OUTSIDE : ENDED_BY_ITSELF;
    if (ending->signal != UNKNOWN && ending->signal != SIGABRT)
        return part_of_signalled(survey, ending);
    if (ending->stopped || (ending->exception && ending->exception->error == HOST_ERROR_INTERRUPT))
        return ENDED_FROM_OUTSIDE;
    if (!is_silent(ending))
        return part_of_unexplained(survey, ending);
    return job->request.kind ? ENDED_FROM_OUTSIDE : ENDED_UNCLEAR;
}

static enum ending_kind kind_of(const struct job_ending *job, const struct process_ending *ending)
{
    if (ending->part == ENDED_WELL || ending->part == NOT_ENDED)
        return ending->part == ENDED_WELL ? ENDING_KIND_FINISHED : ENDING_KIND_RUNNING;
    if (oom_is_shown(&ending->oom))
        return ENDING_KIND_HOST_OOM;
    bool raised_for_gpu = ending->gpu_exception && (ending->signal == UNKNOWN ||
                                                    ending->gpu_exception->start == STARTS_AT_TOP);
    if (raised_for_gpu || (ending->lost_peer && ending->lost_peer->start == STARTS_AT_TOP &&
                           ending->part == ENDED_BY_PEER))
        return ENDING_KIND_EXCEPTION;
    if (ending->part == ENDED_FROM_OUTSIDE && job->request.kind)
        return kind_of_request(job->request.kind);
    if (ending->worker.died && ending->worker.signal != UNKNOWN)
        return ENDING_KIND_SIGNAL;
    if (ending->raised)
        return ENDING_KIND_EXCEPTION;
    return ending->signal != UNKNOWN   ? ENDING_KIND_SIGNAL
           : ending->status != UNKNOWN ? ENDING_KIND_EXIT
                                       : ENDING_KIND_UNKNOWN;
}

/* As a script's failed check is, or a helper that its parent got over. */
static bool is_history(const struct survey *survey, const struct process_ending *ending)
{
    const struct process *process = ending->process;
    if (!process->traced || ending->time == UNKNOWN)
        return false;
    if (process->rank != UNKNOWN && !process->forked)
        return survey->last_start > ending->time + OUTLIVED_SECONDS;
    return survey->last_start > ending->time || survey->last_end > ending->time + OUTLIVED_SECONDS;
}

/*
 * A worker's death is the reason only for an exception that the loss of a worker can cause, or for
 * an exit soon after it: PyTorch's SIGCHLD handler can break off the printing of a traceback.
 */
static bool ended_for_its_worker(const struct process_ending *ending)
{
    const struct worker_ending *worker = &ending->worker;
    const struct logged_ending *exception = ending->raised ? ending->exception : NULL;
    if (exception && exception->error == HOST_ERROR_WORKER_DIED)
        return true;
    bool recent = worker->death && ending->time != UNKNOWN
                      ? ending->time - worker->death->time <= OUTLIVED_SECONDS
                      : worker->logged && !worker->logged->went_on;
    if (!exception)
        return recent && ending->status > 0 && !ending->gpu_exception && !ending->lost_peer;
    return recent && (exception->error == HOST_ERROR_SECONDHAND ||
                      (exception->error == HOST_ERROR_OTHER && exception->in_loader &&
                       !exception->in_worker));
}

void judge_parts(const struct run *run, struct job_ending *job)
{
    struct survey survey = survey_of(run, job);
    find_oom_line(run, job);
    LIST_EACH (each, &job->processes) {
        struct process_ending *ending = *each;
        ending->raised = was_raised(&survey, ending);
        ending->worker.died &= ended_for_its_worker(ending);
        ending->oom = find_oom_proof(run, job, ending, died_after_a_peer(&survey, ending));
        ending->part = part_of(&survey, ending);
        ending->kind = kind_of(job, ending);
        ending->history = is_history(&survey, ending);
    }
}
