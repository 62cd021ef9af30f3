#include <stdlib.h>

#include "analyzer/facts/ranges.h"
#include "analyzer/facts/stack_activity.h"
#include "analyzer/rules/collectives/blame.h"

number_list numbers_of(struct arena *arena, const rank_set *ranks)
{
    number_list numbers = {0};
    LIST_EACH (rank, ranks)
        if ((*rank)->number != UNKNOWN)
            *LIST_PUSH(arena, &numbers) = (*rank)->number;
    return numbers;
}

struct blame *new_blame(const struct ranked_job *job, const struct rank_wait *wait,
                        enum finding_id id, enum weight weight, const struct message *detail)
{
    struct blame *blame = arena_alloc(job->arena, sizeof *blame);
    *blame = (struct blame){.finding = finding_make(job->arena, id, weight, detail), .wait = wait};
    return blame;
}

void add_variant(struct blame *blame, const rank_set *ranks, const char *operation,
                 const struct collective_call *call, const python_stack *stack)
{
    struct arena *arena = blame->finding->arena;
    *LIST_PUSH(arena, &blame->stopped.variants) =
        (struct call_variant){numbers_of(arena, ranks), operation, call, user_frame(stack)};
}

const struct message *name_ranks(struct arena *arena, const rank_set *ranks)
{
    number_list numbers = numbers_of(arena, ranks), pids = {0};
    if (!ranks->count)
        return NULL;
    if (numbers.count == ranks->count)
        return SAY(arena, STALL_RANKS, numbers.count, number_ranges(arena, &numbers));
    LIST_EACH (rank, ranks)
        *LIST_PUSH(arena, &pids) = (*rank)->process->pid;
    return SAY(arena, STALL_PIDS, pids.count, number_ranges(arena, &pids));
}

const struct message *name_rank(struct arena *arena, const struct job_rank *rank)
{
    return name_ranks(arena, &(rank_set){(struct job_rank **)&rank, 1, 1});
}

static const char *name_of_group(const struct ranked_job *job, const struct group *group)
{
    return group && job->groups.count > 1 ? group->example->name : NULL;
}

const struct message *operation_or_any(struct arena *arena, const char *operation)
{
    return operation ? SAY(arena, VERBATIM, operation) : SAY(arena, A_COLLECTIVE);
}

const struct message *name_numbered(const struct ranked_job *job, const struct group *group,
                                    const struct collective_call *call)
{
    return SAY(job->arena, OPERATION_NUMBERED,
               call->operation == OPERATION_UNKNOWN
                   ? SAY(job->arena, THE_COLLECTIVE)
                   : SAY(job->arena, VERBATIM, collective_operation_name(call->operation)),
               call->sequence ?: UNKNOWN, name_of_group(job, group));
}

const struct message *name_operation(const struct ranked_job *job, const struct rank_wait *wait)
{
    struct arena *arena = job->arena;
    const struct group *group = wait->group;
    if (wait->subject == WAIT_FOR_CREATION)
        return group->example->parent ? SAY(arena, A_SPLIT, group->example->name)
                                      : SAY(arena, A_CREATION, group->size, group->example->name);
    if (!wait->operation && wait->sequence != UNKNOWN)
        return SAY(arena, OPERATION_NUMBERED, SAY(arena, THE_COLLECTIVE), wait->sequence,
                   name_of_group(job, group));
    return SAY(arena, OPERATION_NUMBERED, operation_or_any(arena, wait->operation), wait->sequence,
               name_of_group(job, group));
}

const struct message *name_call_position(struct arena *arena, const struct job_rank *rank,
                                         const struct collective_call *call)
{
    const struct message *position = name_position(arena, rank->process, &call->python);
    if (position && call->replayed)
        return SAY(arena, CAPTURED_AT, position);
    return position && call->backward ? SAY(arena, IN_BACKWARD_OF, position) : position;
}

const struct message *name_wait_position(struct arena *arena, const struct rank_wait *wait)
{
    const struct job_rank *rank = wait->waiting.items[0];
    return wait->call ? name_call_position(arena, rank, wait->call)
                      : name_position(arena, rank->process, wait->stack);
}

static const struct message *name_host_code(const struct ranked_job *job,
                                            const struct job_rank *rank,
                                            const struct message *position)
{
    struct arena *arena = job->arena;
    enum job_reason reason = rank->sample->reason;
    if (reason == REASON_DATA_LOADER)
        return SAY(arena, PLACE_LOADER, position);
    if (reason != REASON_OUTSIDE_CUDA && reason != REASON_NO_WORK && reason != REASON_IN_CALL)
        return SAY(arena, PLACE_OTHER, rank->sample->detail, position);
    if (stack_activities(rank->stack) & ACTIVITY_CHECKPOINT)
        return SAY(arena, PLACE_CHECKPOINT, position);
    if (reason == REASON_IN_CALL)
        return SAY(arena, PLACE_OTHER, rank->sample->detail, position);
    return rank->blamed ? SAY(arena, PLACE_STUCK, position) : SAY(arena, PLACE_RESTING, position);
}

const struct message *name_place(const struct ranked_job *job, const struct job_rank *rank)
{
    struct arena *arena = job->arena;
    const struct message *position = name_position(arena, rank->process, rank->stack);
    switch (rank->doing) {
    case DOING_WORK:
        return SAY(arena, PLACE_WORKING, position);
    case DOING_HOST_CODE:
        return name_host_code(job, rank, position);
    case DOING_GPU_WAIT:
        return SAY(arena, PLACE_GPU, position);
    case DOING_COLLECTIVE:
        return SAY(arena, PLACE_WAITING, operation_or_any(arena, rank->function), position);
    case DOING_FINISHED:
        return SAY(arena, PLACE_FINISHED);
    default:
        return NULL;
    }
}

double longest_wait(const struct rank_wait *wait)
{
    double longest = UNKNOWN;
    LIST_EACH (rank, &wait->waiting)
        if ((*rank)->seconds > longest && (*rank)->seconds >= 1)
            longest = (*rank)->seconds;
    return longest;
}

const struct message *describe_waiters(const struct ranked_job *job, const struct rank_wait *wait)
{
    return SAY(job->arena, WAITED_IN, name_ranks(job->arena, &wait->waiting), wait->waiting.count,
               name_operation(job, wait), name_wait_position(job->arena, wait), longest_wait(wait));
}

void join_party(struct arena *arena, struct parties *parties, const char *key,
                struct job_rank *rank, const void *example)
{
    struct table_entry *entry = table_text_entry(arena, &parties->by_key, key);
    if (!entry->value) {
        entry->value = *LIST_PUSH(arena, &parties->list) = arena_alloc(arena, sizeof(struct party));
        ((struct party *)entry->value)->example = example;
    }
    add_rank(arena, &((struct party *)entry->value)->ranks, rank);
}

static int compare_parties(const void *left, const void *right)
{
    const rank_set *one = &(*(struct party *const *)left)->ranks;
    const rank_set *other = &(*(struct party *const *)right)->ranks;
    if (one->count != other->count)
        return one->count < other->count ? 1 : -1;
    int64_t first = one->items[0]->number, second = other->items[0]->number;
    return (first > second) - (first < second);
}

void put_largest_first(struct parties *parties)
{
    LIST_EACH (party, &parties->list)
        order_ranks(&(*party)->ranks);
    if (parties->list.count)
        qsort(parties->list.items, parties->list.count, sizeof(void *), compare_parties);
}

/* Hosts may keep the same file in different folders. */
const char *line_key(struct arena *arena, const python_stack *stack)
{
    const struct python_frame *frame = user_frame(stack);
    return frame ? arena_printf(arena, "%s:%d", file_name(frame->file), frame->line) : "";
}
