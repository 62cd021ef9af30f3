/* A log shows only the call that each rank gave up on, and nothing of a rank that printed none. */
#include <inttypes.h>
#include <signal.h>

#include "analyzer/rules/collectives/blame.h"

enum {
    FIRST_COLLECTIVES = 4, /* a link that never worked stops a job within these */
    PLACES_SHOWN = 4,
};

static const struct collective_call *call_given_up(const struct member *member)
{
    LIST_EACH (call, &member->view->calls)
        if (call->given_up)
            return call;
    return NULL;
}

/* The one in which most ranks gave up; or NULL. */
static const struct group *find_stopped_group(const struct ranked_job *job)
{
    const struct group *best = NULL;
    size_t most = 0;
    LIST_EACH (group, &job->groups) {
        size_t count = 0;
        LIST_EACH (member, &(*group)->members)
            count += call_given_up(*member) != NULL;
        if (count > most) {
            best = *group;
            most = count;
        }
    }
    return best;
}

/* Each party's example is a member. Sends and receives are numbered apart, so they are one party.
 */
static struct parties part_by_place(struct arena *arena, const struct group *group)
{
    struct parties parties = {0};
    LIST_EACH (member, &group->members) {
        const struct collective_call *call = call_given_up(*member);
        if (call)
            join_party(arena, &parties,
                       is_transfer(call) || group->ambiguous
                           ? ""
                           : arena_printf(arena, "%" PRId64 " %" PRId64, call->sequence,
                                          call->operation == OPERATION_UNKNOWN ? call->count : 0),
                       (*member)->rank, *member);
    }
    put_largest_first(&parties);
    return parties;
}

static const struct message *describe_place(const struct ranked_job *job, const struct party *party)
{
    const struct member *member = party->example;
    const struct collective_call *call = call_given_up(member);
    return SAY(job->arena, SIDE_WITH_SIZE, name_ranks(job->arena, &party->ranks),
               name_numbered(job, member->group, call), call->count);
}

/* A rank that has its part of a collective can leave it while the others hang, as on a bad link. */
static struct blame *blame_apart(struct ranked_job *job, struct rank_wait *wait,
                                 const struct parties *parties)
{
    const struct party *usual = parties->list.items[0], *odd = parties->list.items[1];
    struct blame *blame =
        BLAME(job, wait, FINDING_DIVERGED, wait->call->refused ? WEIGHT_CERTAIN : WEIGHT_POSSIBLE,
              GAVE_UP_APART, describe_place(job, odd), describe_place(job, usual));
    for (size_t i = 0; i < parties->list.count && i < PLACES_SHOWN; i++)
        add_message(job->arena, &blame->sides, describe_place(job, parties->list.items[i]));
    blame->names_rank = parties->list.count == 2 && odd->ranks.count * 2 <= usual->ranks.count;
    blame->culprits = blame->names_rank ? odd->ranks : (rank_set){0};
    blame->endless = wait->call->refused;
    advise(blame->finding, SAME_CALLS_ON_ALL, NULL);
    if (!wait->call->refused) {
        advise(blame->finding, CHECK_EACH_CALL);
        blame->rival = CAUSE_NETWORK_FAULT;
    }
    return blame;
}

static bool holds_all_ranks(const struct group *group)
{
    bool numbered_alike = !group->ambiguous;
    LIST_EACH (member, &group->members)
        numbered_alike &= (*member)->view->rank == (*member)->rank->number;
    return numbered_alike;
}

static struct job_rank *unheard_rank(struct ranked_job *job, int64_t number)
{
    LIST_EACH (rank, &job->ranks)
        if ((*rank)->number == number)
            return *rank;
    struct process *process = arena_alloc(job->arena, sizeof *process);
    process_set_unknown(process);
    process->rank = number;
    struct job_rank *rank = arena_alloc(job->arena, sizeof *rank);
    *rank = (struct job_rank){.process = process, .number = number, .seconds = UNKNOWN};
    return rank;
}

/* A watchdog aborts its rank, and the launcher says so even where the rank's own lines are cut. */
static bool *find_aborted(const struct ranked_job *job, int64_t size)
{
    bool *aborted = arena_alloc(job->arena, (size_t)size);
    LIST_EACH (logged, &job->run->facts->output.endings)
        if (logged->kind == LOGGED_STATUS && logged->signal == SIGABRT && logged->rank >= 0 &&
            logged->rank < size)
            aborted[logged->rank] = true;
    return aborted;
}

/* Where half of the ranks or more are silent, the log is one host's, or a part of the whole. */
static rank_set find_unheard(struct ranked_job *job, const struct rank_wait *wait)
{
    const struct group *group = wait->group;
    rank_set unheard = {0};
    int64_t size = group->size, silent = 0;
    if (!holds_all_ranks(group) || is_transfer(wait->call) || size <= (int64_t)group->members.count)
        return unheard;
    bool *heard = find_aborted(job, size);
    for (int64_t number = 0; number < size; number++) {
        heard[number] |= member_of(group, number) != NULL;
        silent += !heard[number];
    }
    bool is_known_pair =
        size == 2 && (job->run->facts->output.world_size == 2 || group->example->size == 2);
    if (silent * 2 >= size && !is_known_pair)
        return unheard;
    for (int64_t number = 0; number < size; number++)
        if (!heard[number])
            add_rank(job->arena, &unheard, unheard_rank(job, number));
    return unheard;
}

static struct blame *blame_unheard(struct ranked_job *job, struct rank_wait *wait)
{
    const struct message *who = name_ranks(job->arena, &wait->missing);
    struct blame *blame =
        BLAME(job, wait, FINDING_LATE_RANK, WEIGHT_POSSIBLE, ABSENT_FROM_TIMEOUT,
              name_ranks(job->arena, &wait->waiting), name_operation(job, wait), who);
    blame->culprits = wait->missing;
    blame->names_rank = true;
    because(blame->finding, ONLY_JOINERS_TIME_OUT);
    advise(blame->finding, READ_ABSENT_RANK, who);
    advise(blame->finding, SAME_CALLS_ON_ALL, NULL);
    return blame;
}

/* A rank that waits in Python raises an error of its own when the watchdog aborts the call. */
static const python_stack *stack_of_waiter(const struct ranked_job *job,
                                           const struct rank_wait *wait)
{
    if (wait->stack->count)
        return wait->stack;
    LIST_EACH (logged, &job->run->facts->output.endings)
        if (logged->kind == LOGGED_PEER_LOST && logged->python.count)
            return &logged->python;
    return NULL;
}

static struct blame *blame_nobody(struct ranked_job *job, struct rank_wait *wait)
{
    const struct group *group = wait->group;
    bool all = group->size > 1 && (int64_t)wait->waiting.count >= group->size;
    bool early =
        wait->sequence > 0 && wait->sequence <= FIRST_COLLECTIVES && !is_transfer(wait->call);
    struct blame *blame =
        BLAME(job, wait, all ? FINDING_ALL_JOINED : FINDING_STALL_COLLECTIVE, WEIGHT_POSSIBLE,
              TIMED_OUT_IN, name_ranks(job->arena, &wait->waiting), name_operation(job, wait));
    if (all)
        because(blame->finding, ALL_SHOWN_ALIKE);
    else
        because(blame->finding, OTHERS_NOT_SHOWN);
    if (early && all) {
        because(blame->finding, AMONG_THE_FIRST);
        advise(blame->finding, TRY_OTHER_TRANSPORT);
    }
    if (!all)
        advise(blame->finding, READ_EVERY_HOST);
    advise(blame->finding, SAME_CALLS_OR_LONGER);
    advise(blame->finding, TEST_THE_NETWORK);
    blame->stack = stack_of_waiter(job, wait);
    blame->rival = early && all ? CAUSE_NETWORK_FAULT : CAUSE_COLLECTIVE_MISMATCH;
    return blame;
}

static struct blame *compare_places(struct ranked_job *job)
{
    const struct group *group = find_stopped_group(job);
    if (!group)
        return NULL;
    struct parties parties = part_by_place(job->arena, group);
    const struct party *usual = parties.list.items[0];
    struct rank_wait *wait = new_wait(job, usual->example, call_given_up(usual->example));
    wait->waiting = usual->ranks;
    wait->sequence = wait->sequence ?: UNKNOWN;
    if (parties.list.count > 1)
        return blame_apart(job, wait, &parties);
    wait->missing = find_unheard(job, wait);
    return wait->missing.count ? blame_unheard(job, wait) : blame_nobody(job, wait);
}

/* Where two ranks' fingerprints differ, neither has a majority. */
static void name_rank_that_noticed(struct ranked_job *job, struct blame *blame)
{
    const struct member *noticed = NULL;
    LIST_EACH (member, &blame->wait->group->members) {
        const struct collective_call *call = call_given_up(*member);
        if (call && call->noticed_here && noticed)
            return;
        noticed = call && call->noticed_here ? *member : noticed;
    }
    if (!noticed || blame->names_rank)
        return;
    add_rank(job->arena, &blame->culprits, noticed->rank);
    blame->names_rank = true;
    blame->stack = &call_given_up(noticed)->python;
    because(blame->finding, ONLY_NOTICED, name_rank(job->arena, noticed->rank));
}

/* Nothing shows where a late rank was, and where most are "late" it is the few that went ahead. */
static void reconsider_lateness(struct ranked_job *job, struct blame *blame)
{
    const struct rank_wait *wait = blame->wait;
    struct finding *finding = blame->finding;
    const struct message *late = name_ranks(job->arena, &blame->culprits);
    finding->advice.count = 0;
    if (wait->waiting.count < blame->culprits.count) {
        restate(finding, FINDING_EXTRA_CALL, CALLED_AHEAD, name_ranks(job->arena, &wait->waiting),
                name_operation(job, wait), late);
        blame->culprits = wait->waiting;
        blame->names_rank = true;
        blame->stack = wait->stack;
        advise(finding, CALL_ON_ALL_RANKS, name_wait_position(job->arena, wait));
    } else {
        advise(finding, READ_ABSENT_RANK, late);
        advise(finding, SAME_CALLS_ON_ALL, NULL);
    }
}

struct blame *explain_timeouts(struct ranked_job *job, struct blame *by_counts)
{
    if (by_counts && by_counts->premises & PLACE_SEEN)
        reconsider_lateness(job, by_counts);
    struct blame *blame = by_counts ?: compare_places(job);
    if (blame)
        name_rank_that_noticed(job, blame);
    return blame;
}
