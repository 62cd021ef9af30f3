/* Joins the ranks' views of each communicator, and gives job ranks to processes that have none. */
#include <stdlib.h>

#include "analyzer/rules/collectives/job.h"

bool is_transfer(const struct collective_call *call)
{
    return call->operation == OPERATION_SEND || call->operation == OPERATION_RECEIVE;
}

struct operation_key key_of_call(const struct member *member, const struct collective_call *call)
{
    struct operation_key key = {(intptr_t)member->group, call->sequence, INT64_MIN, INT64_MIN};
    if (is_transfer(call)) {
        key.sender = call->operation == OPERATION_SEND ? member->view->rank : call->peer;
        key.receiver = call->operation == OPERATION_SEND ? call->peer : member->view->rank;
    }
    return key;
}

const struct collective_call *collective_numbered(const struct communicator *view, int64_t sequence)
{
    LIST_EACH (call, &view->calls)
        if (call->sequence == sequence && !is_transfer(call))
            return call;
    return NULL;
}

/* The root of a broadcast, for one, can be done before the other ranks have begun. */
bool ends_for_all_at_once(const struct collective_call *call)
{
    return call->operation == OPERATION_ALL_REDUCE || call->operation == OPERATION_ALL_GATHER ||
           call->operation == OPERATION_REDUCE_SCATTER || call->operation == OPERATION_ALL_TO_ALL;
}

bool call_is_open(const struct member *member, const struct collective_call *call)
{
    if (call->completed == ANSWER_YES)
        return false;
    if (is_transfer(call) || call->given_up)
        return true;
    return call->sequence >
           (ends_for_all_at_once(call) ? member->group->completed : member->view->completed);
}

enum answer has_open_call(const struct job_rank *rank)
{
    enum answer answer = ANSWER_NO;
    LIST_EACH (member, &rank->members) {
        const struct communicator *view = (*member)->view;
        if (view->state == COMMUNICATOR_DESTROYED)
            continue;
        if (view->issued > (*member)->group->completed)
            answer = ANSWER_UNKNOWN;
        LIST_EACH (call, &view->calls) {
            if (!call_is_open(*member, call))
                continue;
            if (call->completed == ANSWER_NO)
                return ANSWER_YES;
            answer = ANSWER_UNKNOWN;
        }
    }
    return answer;
}

static int compare_places(const void *left, const void *right)
{
    int64_t one = (*(struct member *const *)left)->view->rank;
    int64_t other = (*(struct member *const *)right)->view->rank;
    return (one > other) - (one < other);
}

struct member *member_of(const struct group *group, int64_t rank_in_group)
{
    struct member key = {.view = &(struct communicator){.rank = rank_in_group}}, *wanted = &key;
    struct member **found = rank_in_group < 0
                                ? NULL
                                : bsearch(&wanted, group->members.items, group->members.count,
                                          sizeof(void *), compare_places);
    return found ? *found : NULL;
}

static bool drives_several_gpus(const struct process *process)
{
    struct arena scratch = {0};
    struct table ids = {0};
    LIST_EACH (view, &process->collectives.communicators)
        table_entry(&scratch, &ids, &view->id, sizeof view->id);
    arena_release(&scratch);
    return ids.count < process->collectives.communicators.count;
}

/* With ncclCommInitAll, each GPU of one process is a rank. */
static struct job_rank *rank_of_device(struct ranked_job *job, rank_set *devices,
                                       const struct job_rank *whole, int64_t device)
{
    LIST_EACH (rank, devices)
        if ((*rank)->members.items[0]->view->device == device)
            return *rank;
    struct job_rank *rank = arena_alloc(job->arena, sizeof *rank);
    *rank = *whole;
    rank->shares_process = true;
    add_rank(job->arena, devices, rank);
    return rank;
}

static void add_member(struct ranked_job *job, struct job_rank *rank,
                       const struct communicator *view)
{
    struct table_entry *entry =
        table_entry(job->arena, &job->groups_by_id, &view->id, sizeof view->id);
    if (!entry->value) {
        entry->value = *LIST_PUSH(job->arena, &job->groups) =
            arena_alloc(job->arena, sizeof(struct group));
        *(struct group *)entry->value = (struct group){.example = view, .size = UNKNOWN};
    }
    struct group *group = entry->value;
    struct member *member = arena_alloc(job->arena, sizeof *member);
    *member = (struct member){rank, view, group, rank->counted && !view->miscounted};
    *LIST_PUSH(job->arena, &group->members) = *LIST_PUSH(job->arena, &rank->members) = member;
    if (view->size > group->size)
        group->size = view->size;
    if (view->completed > group->completed && !view->miscounted && (rank->in_hang || !job->rewound))
        group->completed = view->completed;
}

/* Two that claim one place are of different communicators, and nothing tells which is whose. */
static void doubt_if_ambiguous(struct group *group)
{
    struct member **members = group->members.items;
    for (size_t i = 1; i < group->members.count; i++)
        group->ambiguous |= members[i]->view->rank != UNKNOWN &&
                            members[i]->view->rank == members[i - 1]->view->rank;
    LIST_EACH (member, &group->members)
        (*member)->counted &= !group->ambiguous;
}

/* As after torch.multiprocessing.spawn. Only a communicator of all the ranks numbers them. */
static void number_by_largest_group(struct ranked_job *job)
{
    const struct group *largest = NULL;
    size_t unnumbered = 0;
    LIST_EACH (rank, &job->ranks)
        unnumbered += (*rank)->number == UNKNOWN;
    LIST_EACH (group, &job->groups)
        if (!(*group)->ambiguous && (!largest || (*group)->size > largest->size))
            largest = *group;
    if (!largest || unnumbered < job->ranks.count || largest->size < (int64_t)unnumbered)
        return;
    LIST_EACH (member, &largest->members)
        (*member)->rank->number = (*member)->view->rank;
    job->world_size = largest->size;
}

void join_communicators(struct ranked_job *job)
{
    rank_set ranks = {0};
    LIST_EACH (rank, &job->ranks) {
        const struct process *process = (*rank)->process;
        bool split = process->rank == UNKNOWN && drives_several_gpus(process);
        rank_set devices = {0};
        LIST_EACH (view, &(*rank)->collectives->communicators)
            add_member(job, split ? rank_of_device(job, &devices, *rank, view->device) : *rank,
                       view);
        if (!split)
            add_rank(job->arena, &ranks, *rank);
        LIST_EACH (device, &devices)
            add_rank(job->arena, &ranks, *device);
    }
    job->ranks = ranks;
    LIST_EACH (group, &job->groups) {
        qsort((*group)->members.items, (*group)->members.count, sizeof(void *), compare_places);
        doubt_if_ambiguous(*group);
    }
    number_by_largest_group(job);
    order_ranks(&job->ranks);
}

void size_logged_groups(struct ranked_job *job)
{
    const struct job_output *output = &job->run->facts->output;
    int64_t highest = output->world_size - 1;
    LIST_EACH (rank, &job->ranks)
        highest = (*rank)->number > highest ? (*rank)->number : highest;
    LIST_EACH (logged, &output->endings)
        highest = logged->rank > highest ? logged->rank : highest;
    LIST_EACH (each, &job->groups) {
        struct group *group = *each;
        /* A group that is a part of the job has half of its ranks at most. */
        bool whole = (int64_t)group->members.count * 2 > highest + 1 || highest == 1;
        LIST_EACH (member, &group->members)
            whole |= (*member)->view->of_all_ranks;
        if (whole && !group->ambiguous && group->size <= highest)
            group->size = highest + 1;
    }
}
