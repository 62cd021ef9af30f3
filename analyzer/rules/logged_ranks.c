#include "analyzer/rules/logged_ranks.h"

#include "analyzer/facts/user_code.h"

static const struct process *as_rank(struct arena *arena, const struct process *process,
                                     int64_t rank)
{
    struct process *copy = arena_alloc(arena, sizeof *copy);
    if (process)
        *copy = *process;
    else
        process_set_unknown(copy);
    copy->rank = rank;
    return copy;
}

/* torchrun's first to fail, if that exited on an exception and none of another kind was raised. */
static int64_t rank_by_launcher(const struct job_output *output)
{
    int64_t rank = UNKNOWN;
    LIST_EACH (logged, &output->endings) {
        bool exception = logged->kind == LOGGED_EXCEPTION || logged->kind == LOGGED_PEER_LOST;
        if (exception && logged->start == STARTS_AT_TOP && !logged->of_gpu && !logged->went_far)
            return UNKNOWN;
        if (logged->kind == LOGGED_STATUS && logged->first_seen && logged->status == 1 &&
            logged->rank != UNKNOWN)
            rank = logged->rank;
    }
    return rank;
}

/* Two victims or more show that the log is not just one rank's. */
static int64_t only_rank_left(struct arena *arena, const struct job_output *output)
{
    int64_t size = output->world_size;
    LIST_EACH (logged, &output->endings)
        size = logged->rank >= size ? logged->rank + 1 : size;
    bool *is_victim = arena_alloc(arena, (size_t)size + 1);
    LIST_EACH (logged, &output->endings)
        if (logged->kind == LOGGED_PEER_LOST && logged->rank >= 0)
            is_victim[logged->rank] = true;
    int64_t left = UNKNOWN;
    for (int64_t rank = 0; rank < size; rank++) {
        if (!is_victim[rank] && left != UNKNOWN)
            return UNKNOWN;
        left = is_victim[rank] ? left : rank;
    }
    return size > 2 || output->world_size == 2 ? left : UNKNOWN;
}

void find_rank_of_failure(struct verdict *verdict, const struct run *run)
{
    const struct job_output *output = &run->facts->output;
    if (run->traced || !verdict->failure || verdict->process->rank != UNKNOWN)
        return;
    int64_t rank = only_rank_left(run->arena, output);
    if (rank != UNKNOWN)
        add_message(run->arena, &verdict->evidence, SAY(run->arena, ONLY_RANK_LEFT, rank));
    else
        rank = rank_by_launcher(output);
    if (rank == UNKNOWN)
        return;
    const struct process *unranked = verdict->process;
    verdict->process = as_rank(run->arena, unranked, rank);
    LIST_EACH (judged, &verdict->failures)
        if (judged->process == unranked)
            judged->process = verdict->process;
}

void blame_awaited_peer(struct verdict *verdict, const struct run *run,
                        const struct job_ending *ending)
{
    if (run->traced || verdict->finding != FINDING_PEER_LOST || ending->oom_line)
        return;
    const struct logged_ending *waited = NULL;
    LIST_EACH (logged, &run->facts->output.endings)
        if (logged->kind == LOGGED_PEER_LOST && logged->wait.out_of_step && !logged->went_far &&
            (!waited || logged->line < waited->line))
            waited = logged;
    if (!waited)
        return;
    struct arena *arena = run->arena;
    int64_t absent = waited->wait.awaited_rank;
    if (absent == UNKNOWN && !waited->wait.disagreed)
        absent = only_rank_left(arena, &run->facts->output);
    verdict->cause = CAUSE_COLLECTIVE_MISMATCH;
    verdict->finding = waited->wait.disagreed ? FINDING_DIVERGED : FINDING_LATE_RANK;
    verdict->detail = waited->wait.disagreed ? SAY(arena, RANKS_DISAGREED)
                      : absent != UNKNOWN    ? SAY(arena, WAITED_FOR_RANK, absent)
                                             : SAY(arena, WAITED_FOR_SOME_RANK);
    verdict->action = ACTION_INVESTIGATE;
    verdict->candidates.count = 0;
    *LIST_PUSH(arena, &verdict->candidates) = CAUSE_COLLECTIVE_MISMATCH;
    *LIST_PUSH(arena, &verdict->candidates) = CAUSE_NETWORK_FAULT;
    if (absent != UNKNOWN)
        verdict->process = as_rank(arena, NULL, absent);
    else
        verdict->where = user_frame(&waited->python);
    verdict->advice = verdict->unchecked = (message_list){0};
    add_message(arena, &verdict->evidence, SAY(arena, LOG_SAYS, waited->quote));
    add_message(arena, &verdict->advice,
                absent != UNKNOWN ? SAY(arena, READ_ABSENT_RANK, SAY(arena, RANK, absent, NULL))
                                  : SAY(arena, READ_EVERY_HOST));
    add_message(arena, &verdict->advice, SAY(arena, SAME_CALLS_ON_ALL, NULL));
    add_message(arena, &verdict->unchecked, SAY(arena, PEER_MAY_HAVE_DIED));
}
