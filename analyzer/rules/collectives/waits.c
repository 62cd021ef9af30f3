/* Who waits for whom, by the ranks' counts alone. */
#include <stdlib.h>

#include "analyzer/rules/collectives/job.h"

static const python_stack no_stack;

void add_rank(struct arena *arena, rank_set *ranks, struct job_rank *rank)
{
    *LIST_PUSH(arena, ranks) = rank;
}

bool is_among(const rank_set *ranks, const struct process *process)
{
    LIST_EACH (rank, ranks)
        if ((*rank)->process == process)
            return true;
    return false;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct job_rank *one = *(struct job_rank *const *)left;
    const struct job_rank *other = *(struct job_rank *const *)right;
    if (one->number != other->number)
        return one->number > other->number ? 1 : -1;
    if (one->process->pid != other->process->pid)
        return one->process->pid > other->process->pid ? 1 : -1;
    return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

void order_ranks(rank_set *ranks)
{
    if (!ranks->count)
        return;
    qsort(ranks->items, ranks->count, sizeof(void *), compare_ranks);
    size_t kept = 1;
    for (size_t i = 1; i < ranks->count; i++)
        if (ranks->items[i] != ranks->items[kept - 1])
            ranks->items[kept++] = ranks->items[i];
    ranks->count = kept;
}

struct rank_wait *new_wait(struct ranked_job *job, const struct member *waiter,
                           const struct collective_call *call)
{
    struct rank_wait *wait = arena_alloc(job->arena, sizeof *wait);
    *wait = (struct rank_wait){
        .subject = call && is_transfer(call) ? WAIT_FOR_TRANSFER : WAIT_FOR_COLLECTIVE,
        .group = waiter ? waiter->group : NULL,
        .call = call,
        .operation = call ? collective_operation_name(call->operation) : NULL,
        .sequence = call ? call->sequence : UNKNOWN,
        .order = call ? call->order : UNKNOWN,
        .stack = call ? &call->python : &no_stack,
    };
    return wait;
}

static void add_waiter(struct ranked_job *job, struct rank_wait *wait, struct job_rank *rank,
                       int64_t order)
{
    add_rank(job->arena, &wait->waiting, rank);
    if (rank->wait &&
        (order == UNKNOWN || (rank->wait_order != UNKNOWN && rank->wait_order <= order)))
        return;
    rank->wait = wait;
    rank->wait_order = order;
}

static void keep_wait(struct ranked_job *job, struct rank_wait *wait)
{
    order_ranks(&wait->waiting);
    order_ranks(&wait->missing);
    *LIST_PUSH(job->arena, &job->waits) = wait;
}

/* A rank that has left a communicator, or the job, waits for nothing. */
static bool can_wait(const struct member *member)
{
    return member->rank->fresh && !member->view->miscounted && !member->group->ambiguous &&
           member->view->state != COMMUNICATOR_DESTROYED && !member->rank->ended_well;
}

/* A collective cannot have ended without a rank, so a count that lacks one is old or wrong. */
static void doubt_those_left_behind(struct group *group)
{
    int64_t surely_joined = 0;
    LIST_EACH (member, &group->members) {
        const struct communicator *view = (*member)->view;
        bool rooted = false;
        LIST_EACH (call, &view->calls) {
            if (is_transfer(call) || view->miscounted ||
                (call->sequence > view->completed && call->completed != ANSWER_YES))
                continue;
            rooted |= !ends_for_all_at_once(call);
            if (ends_for_all_at_once(call) && call->sequence > surely_joined)
                surely_joined = call->sequence;
        }
        if (!rooted && !view->miscounted && view->completed > surely_joined)
            surely_joined = view->completed;
    }
    LIST_EACH (member, &group->members)
        (*member)->counted &= (*member)->view->issued >= surely_joined;
}

/* A rank that is several calls behind is missed at the first of them. */
static void find_collective_wait(struct ranked_job *job, const struct group *group)
{
    int64_t least = INT64_MAX;
    LIST_EACH (member, &group->members)
        if ((*member)->counted && (*member)->view->issued < least)
            least = (*member)->view->issued;
    struct rank_wait *wait = NULL;
    LIST_EACH (member, &group->members) {
        const struct communicator *view = (*member)->view;
        if (!can_wait(*member) || view->issued <= least || view->completed >= view->issued)
            continue;
        const struct collective_call *call = collective_numbered(view, least + 1);
        if (!wait)
            wait = new_wait(job, *member, call);
        wait->sequence = least + 1;
        add_waiter(job, wait, (*member)->rank, call ? call->order : UNKNOWN);
    }
    if (!wait)
        return;
    LIST_EACH (member, &group->members)
        if ((*member)->counted && (*member)->view->issued == least)
            add_rank(job->arena, &wait->missing, (*member)->rank);
    keep_wait(job, wait);
}

static const struct collective_call *transfer_numbered(const struct communicator *view,
                                                       enum collective_operation operation,
                                                       int64_t peer, int64_t sequence)
{
    LIST_EACH (call, &view->calls)
        if (call->operation == operation && call->peer == peer && call->sequence == sequence)
            return call;
    return NULL;
}

struct transfer_count {
    enum collective_operation operation;
    int64_t made, answered;
};

static void find_transfer_wait(struct ranked_job *job, const struct member *member,
                               const struct member *peer, struct transfer_count count)
{
    if (count.made <= count.answered)
        return;
    /* A small send ends without its receive. */
    const struct communicator *view = member->view;
    const struct collective_call *last =
        transfer_numbered(view, count.operation, peer->view->rank, count.made);
    if (last && last->completed == ANSWER_YES)
        return;
    const struct collective_call *call =
        transfer_numbered(view, count.operation, peer->view->rank, count.answered + 1);
    struct rank_wait *wait = new_wait(job, member, call);
    wait->subject = WAIT_FOR_TRANSFER;
    wait->operation = collective_operation_name(count.operation);
    wait->sequence = count.answered + 1;
    add_waiter(job, wait, member->rank, wait->order);
    add_rank(job->arena, &wait->missing, peer->rank);
    keep_wait(job, wait);
}

static void find_transfer_waits(struct ranked_job *job, const struct group *group)
{
    static const struct peer_traffic none;
    struct arena scratch = {0};
    struct table by_pair = {0};
    LIST_EACH (member, &group->members)
        LIST_EACH (traffic, &(*member)->view->traffic) {
            int64_t pair[] = {(*member)->view->rank, traffic->peer};
            table_entry(&scratch, &by_pair, pair, sizeof pair)->value = traffic;
        }
    LIST_EACH (member, &group->members)
        LIST_EACH (own, &(*member)->view->traffic) {
            const struct member *peer = member_of(group, own->peer);
            if (!can_wait(*member) || !peer || !peer->counted)
                continue;
            int64_t pair[] = {own->peer, (*member)->view->rank};
            const struct peer_traffic *its =
                table_find(&by_pair, pair, sizeof pair) ?: (void *)&none;
            find_transfer_wait(
                job, *member, peer,
                (struct transfer_count){OPERATION_RECEIVE, own->receives, its->sends});
            find_transfer_wait(job, *member, peer,
                               (struct transfer_count){OPERATION_SEND, own->sends, its->receives});
        }
    arena_release(&scratch);
}

/* Every rank of the parent must call a split, whichever child it then belongs to. */
static bool has_joined_creation(const struct job_rank *rank, const struct communicator *made)
{
    LIST_EACH (member, &rank->members) {
        const struct communicator *view = (*member)->view;
        if (view->id == made->id ||
            (made->parent && view->parent == made->parent && view->child >= made->child))
            return true;
    }
    return false;
}

static void add_if_missing(struct ranked_job *job, struct rank_wait *wait, struct job_rank *rank)
{
    if (rank->counted && !has_joined_creation(rank, wait->group->example))
        add_rank(job->arena, &wait->missing, rank);
}

/*
 * A rank that has not come has no record of the communicator, so it is known to be due only where
 * all ranks are. Otherwise the ranks that wait for nothing else stand in, as a guess.
 */
static void find_missing_creators(struct ranked_job *job, struct rank_wait *wait,
                                  const rank_set *idle)
{
    const struct group *group = wait->group;
    const struct group *parent =
        table_find(&job->groups_by_id, &group->example->parent, sizeof group->example->parent);
    int64_t world_size = job->world_size > 0 ? job->world_size : (int64_t)job->ranks.count;
    if (parent && group->example->parent) {
        LIST_EACH (member, &parent->members)
            add_if_missing(job, wait, (*member)->rank);
    } else if (group->size >= world_size) {
        LIST_EACH (rank, &job->ranks)
            add_if_missing(job, wait, *rank);
    } else {
        LIST_EACH (rank, idle)
            add_if_missing(job, wait, *rank);
        wait->guessed = (int64_t)(wait->missing.count + group->members.count) != group->size ||
                        (int64_t)job->ranks.count < world_size;
    }
}

bool is_creating(const struct job_rank *rank)
{
    LIST_EACH (member, &rank->members)
        if ((*member)->view->state == COMMUNICATOR_CREATING)
            return true;
    return false;
}

static struct rank_wait *find_creators(struct ranked_job *job, const struct group *group,
                                       struct table *splits)
{
    struct rank_wait *wait = NULL;
    const struct communicator *example = group->example;
    uint64_t split[] = {example->parent, (uint64_t)example->child};
    LIST_EACH (member, &group->members)
        if ((*member)->view->state == COMMUNICATOR_READY)
            return NULL;
    struct rank_wait *shared = example->parent ? table_find(splits, split, sizeof split) : NULL;
    LIST_EACH (member, &group->members) {
        if ((*member)->view->state != COMMUNICATOR_CREATING || !can_wait(*member))
            continue;
        if (!wait && !(wait = shared)) {
            wait = new_wait(job, *member, NULL);
            wait->subject = WAIT_FOR_CREATION;
            wait->operation = example->parent ? "split" : "init";
            wait->order = (*member)->view->order;
            wait->stack = &(*member)->view->created_at;
            table_entry(job->arena, splits, split, sizeof split)->value = wait;
        }
        add_rank(job->arena, &wait->waiting, (*member)->rank);
    }
    return shared ? NULL : wait;
}

static void find_creation_waits(struct ranked_job *job)
{
    enum {
        MOST_SEARCHED = 16 /* each is a search through all the ranks */
    };
    rank_set idle = {0};
    LIST_EACH (rank, &job->ranks)
        if (!(*rank)->wait && !is_creating(*rank))
            add_rank(job->arena, &idle, *rank);
    struct table splits = {0};
    wait_list waits = {0};
    LIST_EACH (group, &job->groups) {
        struct rank_wait *wait = find_creators(job, *group, &splits);
        if (wait)
            *LIST_PUSH(job->arena, &waits) = wait;
    }
    for (size_t i = 0; i < waits.count; i++) {
        struct rank_wait *wait = waits.items[i];
        bool all_came = !wait->group->example->parent &&
                        (int64_t)wait->group->members.count >= wait->group->size;
        if (i < MOST_SEARCHED && !all_came)
            find_missing_creators(job, wait, &idle);
        LIST_EACH (rank, &wait->waiting) {
            (*rank)->creating = true;
            if (wait->missing.count && !(*rank)->wait)
                (*rank)->wait = wait;
        }
        keep_wait(job, wait);
    }
}

void find_waits(struct ranked_job *job)
{
    LIST_EACH (group, &job->groups) {
        size_t before = job->waits.count;
        if (!job->only_logged)
            doubt_those_left_behind(*group);
        find_collective_wait(job, *group);
        find_transfer_waits(job, *group);
        (*group)->has_wait = job->waits.count > before;
    }
    find_creation_waits(job);
}
