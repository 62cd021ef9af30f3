/* Names the state of each process. */
#include <inttypes.h>

#include "analyzer/attach/clues.h"
#include "analyzer/attach/movement.h"
#include "analyzer/attach/reasons.h"
#include "analyzer/attach/sight.h"

static void settle(struct job_process *process, enum job_state state, enum job_reason reason,
                   enum confidence confidence, const char *detail)
{
    process->state = state;
    process->reason = reason;
    process->confidence = confidence;
    process->detail = detail;
}

/* Of how much a thread's call says about a stall. A watchdog's queries say nothing. */
static int weight_of(const struct job_process *process, const struct job_thread *thread)
{
    const struct live_call *call = thread->call;
    if (call && call->in_flight && thread->uninterruptible)
        return 5;
    if (call && call->in_flight && call->kind != LIVE_CALL_QUERY)
        return call->kind == LIVE_CALL_SYNC ? 3 : 4;
    if (thread->uninterruptible && is_driver_wait_channel(thread->wait_channel))
        return 3;
    if (thread->polling || (call && call->in_flight && thread_call_seconds(process, thread) > 1))
        return 2;
    return in_data_loader(thread) || in_collective(thread);
}

static const struct job_thread *focus_with_shim(const struct job_process *process)
{
    const struct job_thread *best = process->threads.items, *last_to_work = NULL;
    LIST_EACH (thread, &process->threads) {
        int lead = weight_of(process, thread) - weight_of(process, best);
        if (lead > 0 || (lead == 0 &&
                         thread_call_seconds(process, thread) > thread_call_seconds(process, best)))
            best = thread;
        if (thread->call && thread->call->work && thread->python.count &&
            (!last_to_work || thread->call->entered > last_to_work->call->entered))
            last_to_work = thread;
    }
    bool main_has_worked = best->call && best->call->work;
    return weight_of(process, best) || main_has_worked || !last_to_work ? best : last_to_work;
}

static bool has_working_descendant(const struct job *job, const struct job_process *process)
{
    LIST_EACH (other, &job->processes)
        if (process_is_below(*other, process) && (*other)->has_live && live_has_begun(*other))
            return true;
    return false;
}

/* Other threads' work counts as progress, but must not hide a call that never returns. */
static void note_long_calls(struct job *job, struct job_process *process)
{
    LIST_EACH (thread, &process->threads) {
        double seconds = thread_call_seconds(process, thread);
        if (seconds < job->options.stuck_after)
            continue;
        process->confidence = CONFIDENCE_POSSIBLE;
        job_say(job, &process->evidence,
                "other threads complete work, but thread %" PRId64 " has been in %s for %s",
                thread->tid, thread_call(thread), duration_text(&job->arena, seconds));
    }
}

static void diagnose_with_shim(struct job *job, struct job_process *process)
{
    const struct job_thread *focus = process->focus;
    process->seconds = live_progressed(process) ? 0 : seconds_without_progress(process);
    bool overdue = process->seconds >= job->options.stuck_after;
    bool waits = weight_of(process, focus);
    if (process->live.detail_lost)
        job_say(job, &process->unchecked,
                "some of its threads, kernels and lines (/dev/shm is "
                "small, and is left to the job)");
    else if (process->live.unlisted_progress != UNKNOWN)
        job_say(job, &process->unchecked, "the calls of some threads (only %d are shown)",
                LIVE_THREADS);
    /* One sample alone has only the time of the latest progress to go by. */
    bool recent = process->live.last_progress != UNKNOWN && process->seconds < 1 && !overdue &&
                  job->options.interval <= 0;
    if (live_progressed(process) || recent) {
        settle(process, STATE_PROGRESSING, REASON_PROGRESSING, CONFIDENCE_CERTAIN, "progressing");
        note_long_calls(job, process);
        return;
    }
    if (!waits && has_working_descendant(job, process)) {
        process->is_helper = true;
        settle(process, STATE_IDLE, REASON_NO_WORK, CONFIDENCE_LIKELY,
               "a launcher, whose children do the GPU work");
    } else if (!waits && is_prompt_stack(&process->threads.items[0].python)) {
        settle(process, STATE_IDLE, REASON_NO_WORK, CONFIDENCE_CERTAIN, "waiting for input");
    } else if (!waits && !live_has_begun(process) && process->rank == UNKNOWN) {
        settle(process, STATE_IDLE, REASON_NO_WORK, CONFIDENCE_CERTAIN,
               "not using a GPU yet: it has only asked about them");
    } else {
        find_reason(job, process);
        bool on_gpu = thread_call(focus) || focus->polling;
        process->state = overdue ? STATE_STUCK : on_gpu ? STATE_PROGRESSING : STATE_IDLE;
    }
}

/* A healthy job that replays a CUDA graph, say, is outside its wait for microseconds at a time. */
static void doubt_a_sampled_wait(struct job *job, struct job_process *process)
{
    bool has_run = process->focus->cpu > 0 || process->focus->wakeups > 0;
    if (!has_run || process->reason == REASON_COMPILING)
        return;
    if (process->confidence == CONFIDENCE_CERTAIN)
        process->confidence = CONFIDENCE_LIKELY;
    if (process->reason != REASON_GPU && process->reason != REASON_IN_CALL)
        return;
    process->confidence = CONFIDENCE_POSSIBLE;
    job_say(job, &process->evidence,
            "every sample found it there, which a loop that does little but wait would show too");
}

static void diagnose_without_shim(struct job *job, struct job_process *process)
{
    double still;
    enum movement movement = movement_of(process, &process->focus, &still);
    if (movement == MOVEMENT_SEEN) {
        settle(process, STATE_PROGRESSING, REASON_PROGRESSING, CONFIDENCE_LIKELY,
               "moving through its code");
    } else if (movement == MOVEMENT_HIDDEN) {
        settle(process, STATE_UNKNOWN, REASON_UNKNOWN, CONFIDENCE_POSSIBLE,
               "running, but a wait cannot be told from progress here");
    } else if (!process->focus->native_call && is_prompt_stack(&process->threads.items[0].python)) {
        settle(process, STATE_IDLE, REASON_NO_WORK, CONFIDENCE_CERTAIN, "waiting for input");
    } else {
        process->seconds = still;
        find_reason(job, process);
        process->state = still >= job->options.stuck_after ? STATE_STUCK : STATE_IDLE;
        doubt_a_sampled_wait(job, process);
    }
    if (process->live_corrupt)
        return;
    job_say(job, &process->unchecked, "its launches, copies and synchronisations (%s)",
            process->shim_loaded
                ? "the shim has no live state here: it has seen no CUDA call, or "
                  "could not use /dev/shm; --native shows running threads too"
                : "it was not started by cudnnwatch run, or with the shim preloaded");
}

static void diagnose_helper(const struct job *job, struct job_process *process)
{
    const char *detail = NULL;
    LIST_EACH (other, &job->processes)
        if ((*other)->parent == process && !(*other)->is_helper)
            detail = "a launcher, whose children do the GPU work";
    if (is_loader_worker(process))
        detail = "a data loader's worker";
    bool hidden = !detail && !process->maps.count;
    if (!detail)
        detail = hidden ? "not known to use CUDA" : "not using CUDA";
    bool unknown = hidden && process->named;
    settle(process, unknown ? STATE_UNKNOWN : STATE_IDLE, unknown ? REASON_UNKNOWN : REASON_NO_WORK,
           process->maps.count ? CONFIDENCE_LIKELY : CONFIDENCE_POSSIBLE, detail);
}

static void diagnose_stopped(struct job *job, struct job_process *process)
{
    char state = process->threads.items[0].state;
    const char *detail = state == 'T' ? "stopped by a signal" : "frozen by its cgroup";
    if (state == 't')
        detail = arena_printf(&job->arena, "stopped by a debugger, pid %" PRId64, process->tracer);
    else if (state == 'T')
        job_say(job, &process->advice, "resume it: kill -CONT %" PRId64, process->pid);
    if (process->has_live)
        process->seconds = seconds_without_progress(process);
    settle(process, STATE_STOPPED, REASON_STOPPED, CONFIDENCE_CERTAIN, detail);
}

static bool seems_off_the_gpu(const struct job_process *process)
{
    return process->reason == REASON_OUTSIDE_CUDA || process->reason == REASON_NO_WORK;
}

static bool is_part_of_watched_job(const struct job_process *process)
{
    while (process && !process->has_live)
        process = process->parent;
    return process;
}

/* What the shim did not see is not ruled out. `run` asks of every process, since it may kill. */
static void allow_for_unseen_work(struct job *job, struct job_process *process)
{
    bool live_state_alone = process->has_live && !process->maps.count; /* `unchecked` says so */
    bool matters = job->options.shim_only || (seems_off_the_gpu(process) && !live_state_alone &&
                                              is_part_of_watched_job(process));
    if (!matters || process->state == STATE_STOPPED || process->reason == REASON_PROGRESSING ||
        !(process->unseen = out_of_sight(job, process)))
        return;
    if (!seems_off_the_gpu(process) && process->reason != REASON_UNKNOWN) {
        job_say(job, &process->unchecked, "GPU work out of the shim's sight (%s)", process->unseen);
        return;
    }
    process->evidence.count = process->advice.count = 0;
    job_say(job, &process->evidence, "%s", process->unseen);
    process->is_helper = false;
    settle(process, STATE_UNKNOWN, REASON_UNKNOWN, CONFIDENCE_POSSIBLE,
           "perhaps using the GPU out of sight");
}

/* A process that is outside CUDA while its child may be at work is not shown to be stuck. */
static void allow_for_unseen_children(struct job *job, struct job_process *process)
{
    LIST_EACH (other, &job->processes)
        if (process->reason == REASON_OUTSIDE_CUDA && (*other)->unseen &&
            process_is_below(*other, process)) {
            process->advice.count = 0;
            settle(process, STATE_UNKNOWN, REASON_UNKNOWN, CONFIDENCE_POSSIBLE,
                   arena_printf(&job->arena, "outside CUDA, and may be waiting for pid %" PRId64,
                                (*other)->pid));
        }
}

void job_diagnose(struct job *job)
{
    LIST_EACH (each, &job->processes) {
        struct job_process *process = *each;
        process->focus = process->has_live ? focus_with_shim(process) : process->threads.items;
        if (process_is_stopped(process))
            diagnose_stopped(job, process);
        else if (process->is_helper)
            diagnose_helper(job, process);
        else if (process->has_live)
            diagnose_with_shim(job, process);
        else
            diagnose_without_shim(job, process);
    }
    LIST_EACH (process, &job->processes)
        allow_for_unseen_work(job, *process);
    LIST_EACH (process, &job->processes)
        allow_for_unseen_children(job, *process);
}
