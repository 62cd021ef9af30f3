/* What was not seen of a job's ranks is not ruled out. This is where that lowers a claim. */
#include "analyzer/facts/host_state.h"
#include "analyzer/rules/collectives/blame.h"

enum {
    HOSTS_NAMED = 5,
    SLOW_SECONDS = 300,       /* half of the time for which PyTorch lets NCCL wait */
    MAX_WORLD_SIZE = 1 << 18, /* past this the size is nonsense, and no rank is listed as unseen */
};

bool all_members_counted(const struct group *group)
{
    LIST_EACH (member, &group->members)
        if (!(*member)->counted)
            return false;
    return group->size != UNKNOWN && (int64_t)group->members.count >= group->size;
}

message_list silent_hosts(const struct ranked_job *job)
{
    struct table silent = {0};
    message_list names = {0};
    bool any_fresh = false;
    LIST_EACH (rank, &job->ranks) {
        const char *host = (*rank)->process->host;
        any_fresh |= (*rank)->fresh;
        if ((*rank)->fresh || !host || table_text_entry(job->arena, &silent, host)->value)
            continue;
        table_text_entry(job->arena, &silent, host)->value = *rank;
        if (names.count < HOSTS_NAMED)
            add_message(job->arena, &names, SAY(job->arena, VERBATIM, host));
    }
    if (silent.count > HOSTS_NAMED)
        add_message(job->arena, &names, SAY(job->arena, AND_MORE, silent.count - HOSTS_NAMED));
    return any_fresh ? names : (message_list){0};
}

static rank_set uncounted_ranks(const struct ranked_job *job, const struct rank_wait *wait)
{
    rank_set ranks = {0};
    if (wait->subject == WAIT_BY_STACK) {
        LIST_EACH (rank, &job->ranks)
            if (!(*rank)->fresh)
                add_rank(job->arena, &ranks, *rank);
    } else if (wait->subject != WAIT_FOR_TRANSFER) {
        LIST_EACH (member, &wait->group->members)
            if (!(*member)->counted)
                add_rank(job->arena, &ranks, (*member)->rank);
    }
    order_ranks(&ranks);
    return ranks;
}

/* Those of a smaller communicator have no known number in the job. */
static bool concerns_whole_job(const struct ranked_job *job, const struct rank_wait *wait)
{
    return wait->subject == WAIT_BY_STACK ||
           (wait->subject != WAIT_FOR_TRANSFER && wait->group->size == job->world_size &&
            !job->only_logged);
}

number_list unseen_members(const struct ranked_job *job, const struct rank_wait *wait)
{
    rank_set uncounted = uncounted_ranks(job, wait);
    number_list numbers = numbers_of(job->arena, &uncounted);
    if (!concerns_whole_job(job, wait) || job->world_size > MAX_WORLD_SIZE)
        return numbers;
    bool *seen = arena_alloc(job->arena, (size_t)job->world_size + 1);
    rank_set members = {0};
    if (wait->group)
        LIST_EACH (member, &wait->group->members)
            add_rank(job->arena, &members, (*member)->rank);
    const rank_set *sets[] = {wait->group ? &members : &job->ranks, &wait->waiting, &wait->missing};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        LIST_EACH (rank, sets[i])
            if ((*rank)->number >= 0 && (*rank)->number < job->world_size)
                seen[(*rank)->number] = true;
    for (int64_t number = 0; number < job->world_size; number++)
        if (!seen[number])
            *LIST_PUSH(job->arena, &numbers) = number;
    return numbers;
}

static bool list_unseen_ranks(const struct ranked_job *job, const struct rank_wait *wait,
                              message_list *unchecked)
{
    struct arena *arena = job->arena;
    rank_set uncounted = uncounted_ranks(job, wait);
    message_list hosts = silent_hosts(job);
    int64_t unread = job->world_size - (int64_t)job->ranks.count;
    if (hosts.count)
        add_message(arena, unchecked, SAY(arena, HOST_NOT_FRESH, hosts));
    if (uncounted.count && wait->subject != WAIT_BY_STACK)
        add_message(arena, unchecked, SAY(arena, RANKS_NOT_COUNTED, name_ranks(arena, &uncounted)));
    if (unread > 0)
        add_message(arena, unchecked, SAY(arena, RANKS_NOT_READ, unread, job->world_size));
    return hosts.count || uncounted.count || unread > 0;
}

bool list_unseen_endings(const struct ranked_job *job, message_list *unchecked)
{
    rank_set silent = {0};
    int64_t size = job->world_size;
    LIST_EACH (rank, &job->ranks) {
        const struct process *process = (*rank)->process;
        const struct death *death = process->watch ? process->watch->death : NULL;
        if (process->ending == ENDING_UNKNOWN && !(*rank)->gave_up &&
            (!death || death->ending == ENDING_UNKNOWN))
            add_rank(job->arena, &silent, *rank);
    }
    LIST_EACH (group, &job->groups)
        size = (*group)->size > size ? (*group)->size : size;
    int64_t unread = size - (int64_t)job->ranks.count;
    if (silent.count)
        add_message(job->arena, unchecked,
                    SAY(job->arena, MAY_HAVE_DIED, name_ranks(job->arena, &silent)));
    if (unread > 0)
        add_message(job->arena, unchecked, SAY(job->arena, RANKS_NOT_READ, unread, size));
    return silent.count || unread > 0;
}

static enum confidence lower(enum confidence one, enum confidence other)
{
    return one < other ? one : other;
}

static enum confidence trust_in_stacks(const struct ranked_job *job, const struct rank_wait *wait,
                                       message_list *unchecked)
{
    add_message(job->arena, unchecked, SAY(job->arena, ONLY_STACKS));
    enum confidence best = CONFIDENCE_POSSIBLE;
    bool all_guessed = true;
    LIST_EACH (each, &wait->waiting) {
        const struct job_rank *rank = *each;
        all_guessed &= rank->guessed && !job->gave_up;
        if (rank->gave_up || (rank->doing == DOING_COLLECTIVE && rank->sample &&
                              rank->sample->confidence > CONFIDENCE_POSSIBLE))
            best = CONFIDENCE_LIKELY;
    }
    if (all_guessed)
        add_message(job->arena, unchecked, SAY(job->arena, BACKWARD_GUESSED));
    return all_guessed ? CONFIDENCE_POSSIBLE : best;
}

/* Every rank was told that the collective before had not ended, so the trouble may be there. */
static bool may_be_held_earlier(const struct rank_wait *wait)
{
    if (wait->subject != WAIT_FOR_COLLECTIVE)
        return false;
    LIST_EACH (member, &wait->group->members) {
        const struct collective_call *call =
            collective_numbered((*member)->view, wait->sequence - 1);
        if (!call || call->completed != ANSWER_NO)
            return false;
    }
    return true;
}

/* Healthy jobs evaluate and save on one rank. `attach` and --stall have a limit of the user's. */
static bool may_be_only_slow(const struct ranked_job *job, const struct blame *blame)
{
    bool limit_given = job->run->facts->live;
    return !job->gave_up && (blame->finding->id == FINDING_LATE_CHECKPOINT ||
                             (!limit_given && longest_wait(blame->wait) < SLOW_SECONDS));
}

/* It was last seen early in the others' wait, and its end was not seen. */
static bool may_have_died(const struct ranked_job *job, const struct job_rank *rank,
                          const struct rank_wait *wait)
{
    const struct process *process = rank->process;
    bool end_unseen = !job->running && process->traced && process->ending == ENDING_UNKNOWN &&
                      process->watch && !process->watch->death &&
                      process->watch->freshness == STATE_FINAL;
    return end_unseen && rank->seconds < longest_wait(wait) / 2;
}

static enum confidence trust_in_place(const struct ranked_job *job, const struct blame *blame,
                                      message_list *unchecked)
{
    const struct job_rank *rank = blame->culprits.items[0];
    const struct process_watch *watch = rank->process->watch;
    /* It printed its counts when the others timed out, so it was alive. */
    if (job->only_logged)
        return CONFIDENCE_LIKELY;
    if (rank->doing == DOING_UNKNOWN || may_have_died(job, rank, blame->wait)) {
        add_message(job->arena, unchecked,
                    SAY(job->arena, PLACE_NOT_SEEN, name_ranks(job->arena, &blame->culprits),
                        blame->culprits.count));
        return CONFIDENCE_POSSIBLE;
    }
    if (rank->doing == DOING_COLLECTIVE) /* it may be a victim there */
        return CONFIDENCE_POSSIBLE;
    add_messages(job->arena, unchecked, &rank->sample->unchecked);
    if (may_be_held_earlier(blame->wait)) {
        add_message(job->arena, unchecked, SAY(job->arena, EARLIER_CALL_OPEN));
        return CONFIDENCE_POSSIBLE;
    }
    /* It may have joined after its host answered. */
    if (watch && watch->freshness == STATE_FRESH && !watch->death && rank->doing == DOING_WORK)
        return CONFIDENCE_POSSIBLE;
    if (may_be_only_slow(job, blame)) {
        add_message(job->arena, unchecked, SAY(job->arena, MAY_BE_SLOW));
        return CONFIDENCE_POSSIBLE;
    }
    bool by_counts =
        blame->wait->subject != WAIT_BY_STACK && blame->finding->cause == CAUSE_COLLECTIVE_MISMATCH;
    return by_counts ? CONFIDENCE_CERTAIN : rank->sample->confidence;
}

enum confidence allow_for_unseen_ranks(const struct ranked_job *job, const struct blame *blame,
                                       message_list *unchecked)
{
    const struct rank_wait *wait = blame->wait;
    enum weight weight = blame->finding->weight;
    enum confidence claim = weight >= WEIGHT_CERTAIN  ? CONFIDENCE_CERTAIN
                            : weight >= WEIGHT_LIKELY ? CONFIDENCE_LIKELY
                                                      : CONFIDENCE_POSSIBLE;
    /* A stack does not say which ranks it waits for, so any that was not seen may be the one. */
    bool needs_all = blame->premises & ALL_RANKS_SEEN || wait->subject == WAIT_BY_STACK;
    if (list_unseen_ranks(job, wait, unchecked))
        claim = lower(claim, needs_all ? CONFIDENCE_POSSIBLE : CONFIDENCE_LIKELY);
    if (wait->subject == WAIT_BY_STACK)
        claim = lower(claim, trust_in_stacks(job, wait, unchecked));
    if (blame->premises & PLACE_SEEN)
        claim = lower(claim, trust_in_place(job, blame, unchecked));
    if (wait->guessed)
        add_message(job->arena, unchecked, SAY(job->arena, MEMBERS_GUESSED));
    if (blame->premises & CALLS_UNFINISHED)
        add_message(job->arena, unchecked, SAY(job->arena, COMPLETION_UNKNOWN));
    return wait->guessed || blame->premises & CALLS_UNFINISHED ? CONFIDENCE_POSSIBLE : claim;
}
