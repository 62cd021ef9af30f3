/* The order in which the rules are asked. */
#include "analyzer/rules/collectives/collectives.h"

#include "analyzer/rules/collectives/blame.h"
#include "analyzer/rules/endings/origin.h"
#include "analyzer/rules/root_error.h"

struct rank_comparison {
    struct ranked_job *job;
    struct blame *blame; /* or NULL */
    bool hung;           /* the job stopped at `blame->wait`, and was not just passing */
    bool outranked;      /* by a rank's own failure or death */
};

static struct blame *explain_absent_ranks(struct ranked_job *job, const struct difference *passed)
{
    return explain_absence(job, DOING_HOST_CODE, false)
               ?: explain_absence(job, DOING_GPU_WAIT, false)
               ?: explain_absence(job, DOING_WORK, false)
               ?: (job->waits.count ? explain_difference(job, passed) : NULL)
               ?: explain_absence(job, DOING_FINISHED, false)
               ?: explain_absence(job, DOING_UNKNOWN, false);
}

static struct blame *find_blame(struct ranked_job *job)
{
    find_waits(job);
    const struct difference *difference = find_difference(job);
    struct blame *blame =
        difference_is_open(difference) ? explain_difference(job, difference) : NULL;
    blame = blame ?: explain_absent_ranks(job, difference);
    if (job->only_logged)
        return explain_timeouts(job, blame);
    if (blame)
        return blame;
    struct replay replay = replay_open_calls(job);
    const struct rank_wait *open = oldest_joined(job, &replay);
    bool call_under_way = open && open->subject != WAIT_FOR_CREATION;
    blame = explain_held_stream(job, &replay)
                ?: explain_absence(job, DOING_HOST_CODE, true)
                ?: explain_cycle(job, &job->waits)
                ?: explain_cycle(job, &replay.blocked)
                ?: explain_late_arrival(job, open)
                ?: (call_under_way ? NULL : explain_one_sided_transfers(job));
    if (blame)
        return blame;
    const struct rank_wait *by_stacks = open && open->unfinished ? NULL : add_wait_by_stacks(job);
    if (by_stacks)
        blame = explain_absent_ranks(job, difference) ?: explain_different_stacks(job);
    return blame
               ?: explain_difference(job, difference)
               ?: (open ? NULL : explain_absence(job, DOING_COLLECTIVE, true))
               ?: explain_joined(job, open ?: by_stacks);
}

static struct rank_comparison *compare(struct ranked_job *job)
{
    struct rank_comparison *comparison = arena_alloc(job->arena, sizeof *comparison);
    comparison->job = job;
    if (job->ranks.count > 1 || job->world_size > 1 || job->groups.count)
        comparison->blame = find_blame(job);
    comparison->hung = comparison->blame && is_hung(job, comparison->blame);
    return comparison;
}

struct rank_comparison *compare_ranks(const struct run *run, const struct stall_diagnosis *stalls,
                                      const struct job_ending *ending, struct job_outcome *outcome)
{
    struct ranked_job *job =
        gather_ranks(run, stalls ? &stalls->processes : NULL, &outcome->processes, ending);
    struct rank_comparison *comparison = compare(job);
    const struct process *died = first_to_end_by_itself(ending);
    if (died && comparison->hung && ended_for_the_hang(job, died))
        died = NULL;
    const struct process_outcome *first = outcome->first;
    if (first && failure_comes_of_peer(first->deciding->failure) &&
        (died || (comparison->hung && explains_lost_peer(comparison->blame, first->process)))) {
        LIST_EACH (process, &outcome->processes)
            if (process->deciding && failure_comes_of_peer(process->deciding->failure))
                process->deciding->outcome = OUTCOME_FOLLOW_ON;
        outcome->first = NULL;
        outcome->evidence = (message_list){0};
    }
    comparison->outranked = died || outcome->first;
    return comparison;
}

void judge_collectives(struct verdict *verdict, const struct rank_comparison *comparison)
{
    const struct ranked_job *job = comparison->job;
    struct blame *blame = comparison->blame;
    /* The host's kernel log may have named a cause with no failed call. */
    bool adopted = comparison->hung && !comparison->outranked &&
                   (verdict->cause == CAUSE_NONE || verdict->stalled);
    bool lost_peer = verdict->failure && failure_comes_of_peer(verdict->failure);
    if (adopted)
        adopt_blame(verdict, job, blame);
    else if (blame && !is_among(&blame->wait->missing, verdict->process) &&
             !(comparison->hung && lost_peer))
        blame = NULL;
    if (lost_peer)
        weigh_lost_peer(verdict, job, blame);
    if (blame && blame->endless && !adopted && blame->stopped.variants.count)
        add_message(job->arena, &verdict->evidence, SAY(job->arena, ALSO, blame->finding->detail));

    struct collective_diagnosis *diagnosis = arena_alloc(job->arena, sizeof *diagnosis);
    diagnosis->rank = UNKNOWN;
    LIST_EACH (rank, &job->ranks) {
        (*rank)->blamed = !adopted && (*rank)->process == verdict->process;
        if ((*rank)->process == verdict->process)
            diagnosis->rank = (*rank)->number;
    }
    if (adopted) {
        LIST_EACH (rank, &blame->culprits)
            (*rank)->blamed = true;
        diagnosis->rank = blame->names_rank ? blame->culprits.items[0]->number : UNKNOWN;
    }
    diagnosis->stopped = blame ? describe_stop(job, blame) : NULL;
    draw_charts(job, blame, diagnosis);
    verdict->collectives = diagnosis;
    LIST_EACH (judged, &verdict->failures)
        if (judged->outcome == OUTCOME_FOLLOW_ON && failure_comes_of_peer(judged->failure))
            judged->cause = verdict->cause;
}

void judge_running_ranks(const struct run *run, struct stall_diagnosis *stalls)
{
    LIST_EACH (summary, &stalls->summaries) {
        if (summary->state != STATE_STUCK)
            continue;
        diagnosis_list members = {0};
        LIST_EACH (process, &stalls->processes)
            if ((*process)->job == summary->first->members.items[0]->job)
                *LIST_PUSH(run->arena, &members) = *process;
        struct rank_comparison *comparison = compare(gather_ranks(run, &members, NULL, NULL));
        if (!comparison->hung)
            continue;
        struct verdict *verdict = arena_alloc(run->arena, sizeof *verdict);
        judge_collectives(verdict, comparison);
        LIST_EACH (process, &summary->waiting)
            (*process)->advice = verdict->advice;
        verdict->ending = ending_of_kind(ENDING_KIND_RUNNING);
        summary->verdict = verdict;
        summary->text = verdict->detail;
        summary->confidence = verdict->confidence;
    }
}
