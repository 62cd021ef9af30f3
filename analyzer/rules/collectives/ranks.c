/* Chooses the processes that are a job's ranks. Launchers, workers and earlier attempts are not. */
#include "analyzer/rules/collectives/job.h"
#include "analyzer/rules/stalls/hang.h"

static bool uses_nccl(const struct job_rank *rank)
{
    return rank->process->collectives.communicators.count > 0;
}

static struct job_rank *rank_for(struct ranked_job *job, struct table *known, rank_set *all,
                                 const struct process *process)
{
    struct table_entry *entry = table_entry(job->arena, known, &process, sizeof(void *));
    if (!entry->value) {
        struct job_rank *rank = entry->value = arena_alloc(job->arena, sizeof *rank);
        *rank = (struct job_rank){
            .process = process, .number = process->rank, .collectives = &process->collectives};
        add_rank(job->arena, all, rank);
    }
    return entry->value;
}

static rank_set list_candidates(struct ranked_job *job, const diagnosis_list *samples,
                                const outcome_list *outcomes)
{
    rank_set all = {0};
    struct table known = {0};
    if (outcomes)
        LIST_EACH (outcome, outcomes)
            rank_for(job, &known, &all, outcome->process)->outcome = outcome;
    if (samples)
        LIST_EACH (sample, samples)
            rank_for(job, &known, &all, (*sample)->sampled->process)->sample = *sample;
    /* A rank that is late before its first CUDA call has no trace. */
    const struct live_job *resting = job->run->facts->resting;
    if (resting && outcomes)
        LIST_EACH (sampled, &resting->processes) {
            const struct process *process = (*sampled)->process;
            if (!process->traced && process->watch && process->rank != UNKNOWN)
                rank_for(job, &known, &all, process);
        }
    return all;
}

static bool may_be_rank(const struct ranked_job *job, const struct job_rank *rank)
{
    if (rank->outcome && rank->outcome->superseded)
        return false;
    if (uses_nccl(rank))
        return job->only_logged || !rank->outcome || rank->process->traced || rank->sample;
    if (rank->sample && !is_rank(rank->sample))
        return false;
    /* What a log says of a rank repeats what its trace does. */
    if (rank->outcome && !rank->process->traced)
        return !job->run->traced && rank->number != UNKNOWN;
    return rank->number != UNKNOWN || !(rank->outcome && ended_well(rank->outcome));
}

static bool has_finished(const struct job_rank *rank)
{
    return rank->outcome && ended_well(rank->outcome);
}

/* Workers inherit a rank's number, and a script may run several programs under it in turn. */
static bool stands_for_rank(const struct job_rank *one, const struct job_rank *other)
{
    if (!one->process->forked != !other->process->forked)
        return !one->process->forked;
    double start = one->process->start_time, other_end = other->process->end_time;
    if (has_finished(other) && other_end != UNKNOWN && start > other_end)
        return true;
    if (has_finished(one) && one->process->end_time != UNKNOWN &&
        other->process->start_time > one->process->end_time)
        return false;
    if (uses_nccl(one) != uses_nccl(other))
        return uses_nccl(one);
    if (one->process->traced != other->process->traced)
        return one->process->traced;
    return start != other->process->start_time ? start < other->process->start_time
                                               : one->process->pid < other->process->pid;
}

static void choose_ranks(struct ranked_job *job, const rank_set *candidates)
{
    struct table best = {0};
    bool any_nccl = false;
    LIST_EACH (each, candidates) {
        struct job_rank *rank = *each;
        if (!may_be_rank(job, rank))
            continue;
        any_nccl |= uses_nccl(rank);
        if (rank->number == UNKNOWN)
            continue;
        struct table_entry *entry =
            table_entry(job->arena, &best, &rank->number, sizeof rank->number);
        if (!entry->value || stands_for_rank(rank, entry->value))
            entry->value = rank;
    }
    LIST_EACH (each, candidates) {
        struct job_rank *rank = *each;
        bool chosen = rank->number == UNKNOWN
                          ? !best.count && !rank->process->forked && !any_nccl
                          : table_find(&best, &rank->number, sizeof rank->number) == rank;
        bool also = uses_nccl(rank) && (rank->number == UNKNOWN || !has_finished(rank));
        if (may_be_rank(job, rank) && (chosen || also))
            add_rank(job->arena, &job->ranks, rank);
    }
}

struct ranked_job *gather_ranks(const struct run *run, const diagnosis_list *samples,
                                const outcome_list *outcomes, const struct job_ending *ending)
{
    const struct live_job *live = run->facts->live;
    struct ranked_job *job = arena_alloc(run->arena, sizeof *job);
    *job = (struct ranked_job){.arena = run->arena,
                               .run = run,
                               .ending = ending,
                               .running = !outcomes,
                               .only_logged =
                                   outcomes && !run->traced && !samples && !run->facts->resting,
                               .asked_to_end = job_was_asked_to_end(run),
                               .stuck_after = live ? live->stuck_after : STUCK_SECONDS};
    rank_set candidates = list_candidates(job, samples, outcomes);
    choose_ranks(job, &candidates);
    order_ranks(&job->ranks);
    LIST_EACH (rank, &job->ranks) {
        find_freshness(job, *rank);
        if ((*rank)->process->world_size > job->world_size)
            job->world_size = (*rank)->process->world_size;
    }
    rewind_to_before_aborts(job);
    join_communicators(job);
    if (job->only_logged)
        size_logged_groups(job);
    LIST_EACH (rank, &job->ranks) {
        find_occupation(job, *rank);
        job->gave_up |= (*rank)->gave_up;
    }
    job->gave_up |= ending && ending->peer_lost && !job->asked_to_end;
    find_finished_ranks(job);
    return job;
}
