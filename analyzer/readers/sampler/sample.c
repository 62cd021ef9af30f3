/* Takes the samples: two of the live state where there is one, else as many as it takes to tell. */
#include "analyzer/base/clock.h"
#include "analyzer/facts/live_movement.h"
#include "analyzer/readers/classify.h"
#include "analyzer/readers/live/activities.h"
#include "analyzer/readers/live/live.h"
#include "analyzer/readers/live/live_memory.h"
#include "analyzer/readers/sampler/targets.h"

/* In seconds. */
static const double tick = 0.025;
static const double slow_tick = 0.25;    /* for /proc, live states and native stacks */
static const double slow_step = 2;       /* a pause this short is taken for part of a step */
static const double hidden_patience = 3; /* for a stack that may be a fast loop to show it */

static void read_live(struct sampler *sampler, struct target *target)
{
    struct sampled_process *sampled = target->sampled;
    if (target->live_file < 0 || sampled->live_corrupt || target->gone)
        return;
    struct live_view view;
    const char *problem = live_read(&sampler->facts->arena, target->live_file, &view);
    if (!problem &&
        (view.pid != sampled->inner_pid || view.start_ticks != sampled->process->start_ticks))
        problem = "is corrupt: it names another process";
    if (problem) {
        if (!sampler->options.for_run)
            complain("pid %d: its live state %s", target->pid, problem);
        add_gap(sampler, target, GAP_CALLS, OBSTACLE_LIVE_STATE, problem);
        sampled->has_live = false;
        sampled->live_corrupt = sampler->bad_input = true;
        return;
    }
    if (!sampled->has_live)
        sampled->first = view;
    sampled->live = view;
    sampled->has_live = true;
    sampled->process->collectives = view.collectives;
    if (view.rank != UNKNOWN)
        sampled->process->rank = view.rank;
}

static const struct live_call *call_of(const struct live_view *view, int64_t tid)
{
    const struct live_call *found = NULL;
    LIST_EACH (call, &view->calls)
        if (call->tid == tid && (!found || call->entered > found->entered))
            found = call;
    return found;
}

static void pair_calls_with_threads(struct sampled_process *process)
{
    LIST_EACH (thread, &process->threads) {
        const struct live_call *call = thread->call = call_of(&process->live, thread->inner_tid);
        if (!call)
            continue;
        const struct live_call *before = call_of(&process->first, thread->inner_tid);
        thread->polling = call->kind == LIVE_CALL_QUERY && call->work && before &&
                          call->calls > before->calls + 1;
        /* A stack read from outside is whole, but belongs with the call only if that has lasted. */
        bool same_call = before && before->calls == call->calls && before->in_flight;
        if (call->in_flight && call->python.count && (!thread->python.count || !same_call))
            thread->python = call->python;
    }
}

static bool seems_to_use_cuda(const struct target *target)
{
    LIST_EACH (thread, &target->sampled->threads)
        if (thread->uninterruptible && thread->wait == WAIT_DRIVER)
            return true;
    return target->sampled->cuda_loaded || target->sampled->live_corrupt || target->blocked;
}

/* Launchers and workers map the CUDA libraries too, by importing the framework or by a fork. */
static bool is_helper(const struct sampler *sampler, const struct target *target)
{
    const struct sampled_process *process = target->sampled;
    if (process->has_live)
        return false;
    if (sampler->options.for_run || !seems_to_use_cuda(target) ||
        process->threads.items[0].activities & (ACTIVITY_LOADER_WORKER | ACTIVITY_LAUNCHER))
        return true;
    LIST_EACH (each, &sampler->targets) {
        const struct sampled_process *other = (*each)->sampled;
        bool same_rank = other->process->rank == process->process->rank;
        if (process_is_below(other, process) &&
            (other->has_live || (seems_to_use_cuda(*each) && !same_rank)))
            return true;
        if (process_is_below(process, other) && !process->live_corrupt &&
            (other->has_live || (other->threads.count && !other->is_helper && same_rank)))
            return true;
    }
    return false;
}

static bool wants_native(const struct sampler *sampler, const struct sampled_process *process)
{
    if (sampler->options.native == NATIVE_NEVER || (process->is_helper && !process->named))
        return false;
    if (sampler->options.native == NATIVE_ALWAYS)
        return true;
    if (!process->is_helper)
        return !process->has_live;
    LIST_EACH (other, &sampler->targets) /* a launcher's stack explains nothing */
        if (process_is_below((*other)->sampled, process) &&
            ((*other)->sampled->has_live || seems_to_use_cuda(*other)))
            return false;
    return true;
}

static bool is_followed_by_stacks(const struct target *target)
{
    return !target->sampled->has_live && !target->sampled->is_helper && !target->gone;
}

/* Compares each thread's stack with the one before. */
static void note_movement(struct sampled_process *process)
{
    LIST_EACH (thread, &process->threads) {
        uint64_t place = process->has_python_stacks ? thread->python_place : thread->native_place;
        thread->moved |= place && thread->last_place && place != thread->last_place;
        if (thread->activities & (ACTIVITY_FRAMEWORK | ACTIVITY_CUDA_CALL))
            thread->did_gpu_work = true;
        if (place)
            thread->last_place = place;
    }
}

static bool needs_longer(const struct sampler *sampler, const struct target *target, double waited)
{
    const struct sampled_process *process = target->sampled;
    double limit = sampler->options.stuck_after;
    if (target->gone || process->is_helper || process_is_stopped(process))
        return false;
    if (process->has_live) {
        double quiet = seconds_without_progress(process);
        return !live_progressed(process) && quiet < slow_step && quiet < limit;
    }
    struct movement movement = movement_of(process);
    if (movement.kind == MOVEMENT_HIDDEN || process->live_corrupt)
        return waited < hidden_patience && waited < limit;
    return movement.kind == MOVEMENT_NONE && movement.still < limit;
}

static void sample_again(struct sampler *sampler, struct target *target, bool slow, bool last)
{
    struct sampled_process *process = target->sampled;
    if (slow && (is_followed_by_stacks(target) || last || proc_has_ended(target->folder)))
        read_threads(sampler, target);
    if (process->has_live && (last || (slow && needs_longer(sampler, target, 0))))
        read_live(sampler, target);
    if (!is_followed_by_stacks(target))
        return;
    inspect_python_stacks(sampler, target);
    if (slow && !last && !process->has_python_stacks && wants_native(sampler, process))
        inspect_native_stacks(sampler, target);
    note_movement(process);
}

static void take_first_sample(struct sampler *sampler)
{
    LIST_EACH (target, &sampler->targets) {
        read_live(sampler, *target);
        read_threads(sampler, *target);
    }
    LIST_EACH (target, &sampler->targets) {
        inspect_process(sampler, *target);
        if (!(*target)->sampled->has_live)
            inspect_python_stacks(sampler, *target);
    }
    LIST_EACH (each, &sampler->targets) {
        struct target *target = *each;
        target->sampled->is_helper = !target->gone && is_helper(sampler, target);
        if (is_followed_by_stacks(target))
            inspect_sleep_times(sampler, target); /* first, since a pause counts as a run */
        if (wants_native(sampler, target->sampled))
            inspect_native_stacks(sampler, target);
        if (is_followed_by_stacks(target))
            note_movement(target->sampled);
    }
}

static void check_for_exit(struct sampler *sampler, struct target *target)
{
    const struct sampled_process *process = target->sampled;
    target->gone |= proc_has_ended(target->folder);
    if (!target->gone || sampler->options.for_run || !(process->named || process->has_live))
        return;
    complain("pid %d exited while it was being read%s", target->pid,
             process->has_live ? "; cudnnwatch report reads its trace" : "");
    sampler->bad_input |= process->named;
}

static void hand_over(struct sampler *sampler, enum sampling sampling)
{
    struct facts *facts = sampler->facts;
    facts->live = arena_alloc(&facts->arena, sizeof *facts->live);
    facts->live->sampling = sampling;
    facts->live->stuck_after = sampler->options.stuck_after;
    facts->live->single_sample = sampler->options.interval <= 0;
    LIST_EACH (target, &sampler->targets)
        if (!(*target)->gone)
            *LIST_PUSH(&facts->arena, &facts->live->processes) = (*target)->sampled;
    facts_classify(facts);
}

void sampler_read_counters(struct sampler *sampler)
{
    LIST_EACH (target, &sampler->targets)
        read_live(sampler, *target);
    hand_over(sampler, COUNTERS_BY_RUN);
}

static void classify_processes(struct sampler *sampler)
{
    LIST_EACH (target, &sampler->targets) {
        struct sampled_process *process = (*target)->sampled;
        const struct sampled_process *parent = process->parent;
        process->runs_parents_program =
            parent && text_equals(process->name, parent->name) &&
            process->process->command.count == parent->process->command.count;
        LIST_EACH (thread, &process->threads)
            classify_thread(thread);
        check_for_exit(sampler, *target);
    }
}

void sampler_read_stacks(struct sampler *sampler, bool thorough)
{
    LIST_EACH (each, &sampler->targets) {
        struct target *target = *each;
        /* The counters first: if they never rise again, no work came after the stack. */
        read_live(sampler, target);
        read_threads(sampler, target);
        inspect_process(sampler, target);
        inspect_python_stacks(sampler, target);
        target->sampled->is_helper = !target->sampled->has_live;
        if (target->sampled->has_live)
            pair_calls_with_threads(target->sampled);
    }
    classify_processes(sampler);
    LIST_EACH (target, &sampler->targets)
        if (thorough && !(*target)->gone)
            find_unseen_work(sampler, *target);
    hand_over(sampler, SAMPLED_BY_RUN);
}

static bool is_any_still(const struct sampler *sampler)
{
    LIST_EACH (target, &sampler->targets)
        if (is_followed_by_stacks(*target) && movement_of((*target)->sampled).kind == MOVEMENT_NONE)
            return true;
    return false;
}

static void show_first_stacks(struct sampler *sampler)
{
    if (!sampler->options.before_waiting)
        return;
    LIST_EACH (target, &sampler->targets)
        if ((*target)->sampled->has_live)
            pair_calls_with_threads((*target)->sampled);
    name_native_frames(sampler);
    classify_processes(sampler);
    hand_over(sampler, SAMPLED_BY_ATTACH);
    sampler->options.before_waiting(sampler->facts, sampler->options.context);
}

static void take_later_samples(struct sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    double start = seconds_now(), last_slow = start;
    double left = sampler->deadline - start;
    double end = sampler->deadline - (left < 8 ? left * 0.4 : 3); /* symbols have yet to be read */
    for (bool announced = false, more = true; more;) {
        sleep_seconds(options->interval < tick ? options->interval : tick);
        double now = seconds_now();
        bool slow = now - last_slow >= slow_tick;
        if (slow)
            last_slow = now;
        more = false;
        LIST_EACH (target, &sampler->targets) {
            sample_again(sampler, *target, slow, false);
            more |= !(*target)->gone && now - start < options->interval;
            more |= needs_longer(sampler, *target, now - start);
        }
        more &= seconds_now() < end;
        if (more && !announced && now - start >= options->interval && is_any_still(sampler)) {
            show_first_stacks(sampler);
            announced = true;
        }
    }
    LIST_EACH (target, &sampler->targets)
        sample_again(sampler, *target, true, true);
}

void sampler_read_all(struct sampler *sampler)
{
    take_first_sample(sampler);
    if (sampler->options.interval > 0)
        take_later_samples(sampler);
    LIST_EACH (target, &sampler->targets) {
        if (!(*target)->sampled->has_live)
            continue;
        inspect_python_stacks(sampler, *target);
        pair_calls_with_threads((*target)->sampled);
        if (!sampler->options.for_run)
            live_memory_read(&sampler->facts->arena, (*target)->live_file,
                             &(*target)->sampled->process->memory_tables);
    }
    name_native_frames(sampler);
    name_memory_callers(sampler);
    classify_processes(sampler);
    LIST_EACH (target, &sampler->targets)
        if (!(*target)->gone)
            find_unseen_work(sampler, *target);
    read_device_code(sampler);
    hand_over(sampler, sampler->options.for_run ? SAMPLED_BY_RUN : SAMPLED_BY_ATTACH);
}
