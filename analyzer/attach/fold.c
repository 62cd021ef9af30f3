/* Folds like processes together, puts the odd one out first, and sums up each job in a line. */
#include <inttypes.h>
#include <stdlib.h>

#include "analyzer/attach/clues.h"

static bool are_alike(const struct job_process *one, const struct job_process *other)
{
    if (one->family != other->family || one->state != other->state ||
        one->is_helper != other->is_helper || one->has_live != other->has_live ||
        !text_equals(one->detail, other->detail))
        return false;
    if (one->reason == REASON_PROGRESSING)
        return true;
    const struct job_thread *a = one->focus, *b = other->focus;
    const char *call = thread_call(a);
    return (call ? text_equals(call, thread_call(b)) : !thread_call(b)) &&
           text_equals(one->name, other->name) &&
           python_place(process_stack(one)) == python_place(process_stack(other)) &&
           (a->python.count || native_place(&a->backtrace) == native_place(&b->backtrace));
}

static bool is_waiting(const struct job_process *process)
{
    return process->reason == REASON_COLLECTIVE ||
           (process->reason == REASON_GPU && !process->has_live && process->rank != UNKNOWN);
}

static int tier_of(const struct job_process *process)
{
    if (process->is_helper && process->state != STATE_STOPPED)
        return 4;
    if (process->state == STATE_STUCK || process->state == STATE_STOPPED)
        return is_waiting(process);
    return process->reason == REASON_PROGRESSING ? 3 : 2;
}

static int compare_groups(const void *left, const void *right)
{
    const process_list *a = &((const struct job_group *)left)->members;
    const process_list *b = &((const struct job_group *)right)->members;
    const struct job_process *one = a->items[0], *other = b->items[0];
    const int64_t differences[] = {
        one->family - other->family,
        tier_of(one) - tier_of(other),
        (int64_t)a->count - (int64_t)b->count,
        (int)one->reason - (int)other->reason,
        !one->unseen - !other->unseen,
        one->rank - other->rank,
        one->pid - other->pid,
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i] > 0 ? 1 : -1;
    return 0;
}

static const char *sentence_about(struct arena *arena, const process_list *members)
{
    const struct job_process *process = members->items[0];
    const char *detail = process->detail;
    if (process->reason == REASON_OUTSIDE_CUDA && process->state == STATE_STUCK)
        detail = "stuck outside CUDA";
    else if (members->count > 1 && process->reason == REASON_DATA_LOADER)
        detail = "starved by their data loaders";
    else if (members->count > 1 && process->is_helper && process->state == STATE_IDLE)
        detail = "doing no GPU work";
    return arena_printf(arena, "%s %s %s", processes_text(arena, members),
                        members->count > 1 ? "are" : "is", detail);
}

static bool is_rank(const struct job_process *process)
{
    /* A rank that has not called CUDA yet counts; its workers, which inherit the number, do not. */
    return !process->is_helper || (process->rank != UNKNOWN && process->cuda_libraries.count &&
                                   !(process->parent && process->parent->rank == process->rank));
}

static void advise_on_collective(struct job *job, struct job_process *waiting, size_t ranks,
                                 size_t places, const struct job_group *elsewhere)
{
    if (elsewhere)
        job_say(job, &waiting->advice, "look at %s: a collective ends when every rank has joined",
                processes_text(&job->arena, &elsewhere->members));
    else if (waiting->world_size > (int64_t)ranks)
        job_say(job, &waiting->advice,
                "%zu of its %" PRId64 " ranks %s here: find the others, which may have exited, "
                "with cudnnwatch attach --all on each host",
                ranks, waiting->world_size, ranks == 1 ? "is" : "are");
    else if (places > 1)
        job_say(job, &waiting->advice,
                "the ranks wait at different lines: check that each makes the same collectives in "
                "the same order");
    else
        job_say(job, &waiting->advice,
                "no rank here is elsewhere: look at any other hosts, then at the network "
                "(NCCL_DEBUG=INFO) and at the kernels pending before the collective");
}

/* `groups` are those of one job, in order. */
static void summarise(struct job *job, struct job_group *groups, size_t count)
{
    struct arena *arena = &job->arena;
    process_list waiting = {0};
    size_t ranks = 0, places = 0, elsewhere = count;
    for (size_t i = 0; i < count; i++) {
        const struct job_process *process = groups[i].members.items[0];
        ranks += is_rank(process) ? groups[i].members.count : 0;
        if (process->reason == REASON_COLLECTIVE) {
            places++;
            LIST_EACH (member, &groups[i].members)
                *LIST_PUSH(arena, &waiting) = *member;
        } else if (is_rank(process) && elsewhere == count) {
            elsewhere = i;
        }
    }
    enum job_state state = STATE_IDLE;
    for (size_t i = 0; i < count; i++)
        if (groups[i].members.items[0]->state < state)
            state = groups[i].members.items[0]->state;

    bool blamed = waiting.count && elsewhere < count;
    if (blamed) { /* the rank that the others wait for is the odd one out, whatever its state */
        struct job_group odd = groups[elsewhere];
        for (; elsewhere > 0; elsewhere--)
            groups[elsewhere] = groups[elsewhere - 1];
        groups[0] = odd;
    }
    LIST_EACH (process, &waiting)
        advise_on_collective(job, *process, ranks, places, blamed ? groups : NULL);

    const struct job_process *first = groups[0].members.items[0];
    struct job_summary summary = {
        .state = state,
        .confidence = first->confidence,
        .text = sentence_about(arena, &groups[0].members),
    };
    if (state > STATE_STOPPED && first->reason < REASON_PROGRESSING)
        summary.title = first->reason == REASON_UNKNOWN ? "CANNOT TELL" : "NOT STUCK YET";
    if (blamed)
        summary.text =
            arena_printf(arena, "%s, while %s", summary.text, sentence_about(arena, &waiting));
    else if (first->reason == REASON_COLLECTIVE)
        summary.text = sentence_about(arena, &waiting);
    else if (count > 1 && !is_waiting(first) && is_waiting(groups[1].members.items[0]))
        summary.text = arena_printf(arena, "%s, while %s", summary.text,
                                    sentence_about(arena, &groups[1].members));
    *LIST_PUSH(arena, &job->summaries) = summary;
}

static const struct job_process *top_of(const struct job_process *process)
{
    while (process->parent)
        process = process->parent;
    return process;
}

/* A launcher's tree is one job. So are ranks that share a parent, or that were named together. */
static int64_t family_of(const struct job *job, const struct job_process *process)
{
    const struct job_process *top = top_of(process);
    if (top->rank != UNKNOWN)
        return top->named ? 0 : top->ppid;
    bool launches = false;
    LIST_EACH (other, &job->processes)
        launches |= *other != top && !(*other)->is_helper && top_of(*other) == top;
    return top->named && !launches ? 0 : top->pid;
}

void job_fold(struct job *job)
{
    LIST_EACH (process, &job->processes)
        (*process)->family = family_of(job, *process);
    LIST_EACH (process, &job->processes) {
        struct job_group *found = NULL;
        LIST_EACH (group, &job->groups)
            if (!found && are_alike(group->members.items[0], *process))
                found = group;
        if (!found)
            found = LIST_PUSH(&job->arena, &job->groups);
        *LIST_PUSH(&job->arena, &found->members) = *process;
    }
    struct job_group *groups = job->groups.items;
    if (!groups)
        return;
    qsort(groups, job->groups.count, sizeof *groups, compare_groups);
    for (size_t start = 0, end = 1; start < job->groups.count; end++) {
        if (end < job->groups.count &&
            groups[end].members.items[0]->family == groups[start].members.items[0]->family)
            continue;
        summarise(job, groups + start, end - start);
        start = end;
    }
}
