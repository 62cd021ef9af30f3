/* Joins what traces, `run` and logs each know of a process's end. */
#include <signal.h>
#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/endings/job_ending.h"

enum {
    SIGNAL_STATUS = 128 /* a shell exits with this plus the signal that ended its command */
};

struct gathering {
    struct arena *arena;
    struct job_ending *job;
    struct table by_rank, by_pid;
    struct process_ending *unnamed;   /* for the lines that name no process */
    struct process_ending shared_pid; /* stands in `by_pid` for processes of several hosts */
};

static struct process_ending *find_number(const struct table *table, int64_t number)
{
    return number == UNKNOWN ? NULL : table_find(table, &number, sizeof number);
}

static void index_pid(struct gathering *all, struct process_ending *ending, int64_t pid)
{
    if (pid == UNKNOWN)
        return;
    struct table_entry *entry = table_entry(all->arena, &all->by_pid, &pid, sizeof pid);
    entry->value = entry->value && entry->value != ending ? &all->shared_pid : ending;
}

static void index_process(struct gathering *all, struct process_ending *ending,
                          const struct process *process)
{
    table_entry(all->arena, &all->job->by_process, &process, sizeof(void *))->value = ending;
}

/* Workers inherit a rank, and one rank may run several programs in turn. */
static void index_rank(struct gathering *all, struct process_ending *ending)
{
    const struct process *process = ending->process;
    if (process->rank == UNKNOWN)
        return;
    struct table_entry *entry =
        table_entry(all->arena, &all->by_rank, &process->rank, sizeof process->rank);
    const struct process_ending *known = entry->value;
    if (!known || (!process->forked && known->time != UNKNOWN && process->start_time > known->time))
        entry->value = ending;
}

static struct process_ending *add_ending(struct gathering *all, const struct process *process)
{
    struct process_ending *ending = arena_alloc(all->arena, sizeof *ending);
    *ending = (struct process_ending){.process = process,
                                      .signal = UNKNOWN,
                                      .status = UNKNOWN,
                                      .time = process->end_time,
                                      .worker = {.pid = UNKNOWN, .signal = UNKNOWN}};
    *LIST_PUSH(all->arena, &all->job->processes) = ending;
    index_process(all, ending, process);
    index_pid(all, ending, process->pid);
    index_rank(all, ending);
    return ending;
}

static struct process_ending *add_untraced(struct gathering *all, int64_t rank, int64_t pid)
{
    struct process *process = arena_alloc(all->arena, sizeof *process);
    process_set_unknown(process);
    process->rank = rank;
    process->pid = pid;
    return add_ending(all, process);
}

static void set_status(struct process_ending *ending, enum ending how, int64_t code)
{
    if (how != ENDING_SIGNAL && how != ENDING_EXIT)
        return;
    ending->signal = how == ENDING_SIGNAL ? code : UNKNOWN;
    ending->status = how == ENDING_EXIT ? code : UNKNOWN;
}

static void add_traced(struct gathering *all, const struct process_outcome *outcome)
{
    struct process_ending *ending = add_ending(all, outcome->process);
    const struct process_watch *watch = outcome->process->watch;
    ending->outcome = outcome;
    set_status(ending, outcome->ending, outcome->ending_code);
    ending->death = watch ? watch->death : NULL;
    /* A process that has begun to exit with an error may still be ended by a signal. */
    if (ending->death && (ending->status == UNKNOWN || outcome->process->ending != ENDING_EXIT ||
                          ending->status == 0))
        set_status(ending, ending->death->ending, ending->death->ending_code);
    if (ending->death && ending->time == UNKNOWN)
        ending->time = ending->death->time;
    all->job->traced++;
    all->job->several |= outcome->process->world_size > 1;
}

/* torchrun calls CUDA to count the GPUs, so it has a trace like its ranks. */
static void find_launchers(struct gathering *all)
{
    struct table parents = {0};
    LIST_EACH (ending, &all->job->processes)
        if ((*ending)->process->rank != UNKNOWN)
            LIST_EACH (ancestor, &(*ending)->process->ancestors)
                table_entry(all->arena, &parents, ancestor, sizeof *ancestor)->value = *ending;
    LIST_EACH (ending, &all->job->processes) {
        const struct process *process = (*ending)->process;
        struct process_identity identity = {process->pid, process->start_ticks};
        (*ending)->launcher =
            process->rank == UNKNOWN && table_find(&parents, &identity, sizeof identity);
    }
}

/* The only process for which `fits` holds; NULL if there are none, or several. */
static struct process_ending *only_one(const struct gathering *all,
                                       bool (*fits)(const struct process_ending *, int64_t),
                                       int64_t number)
{
    struct process_ending *found = NULL;
    LIST_EACH (ending, &all->job->processes) {
        if (*ending == all->unnamed || (*ending)->launcher || !fits(*ending, number))
            continue;
        if (found)
            return NULL;
        found = *ending;
    }
    return found;
}

static bool may_have_failed(const struct process_ending *ending, int64_t unused)
{
    (void)unused;
    return ending->status != 0 && !ending->process->forked;
}

static bool exited_with_error(const struct process_ending *ending, int64_t unused)
{
    (void)unused;
    return ending->status > 0 && !ending->lost_peer && !ending->exception;
}

static bool ended_unseen(const struct process_ending *ending, int64_t unused)
{
    (void)unused;
    return is_silent(ending) && !ending->stopped && !ending->process->forked;
}

static bool got_signal(const struct process_ending *ending, int64_t signal)
{
    return ending->signal == signal;
}

static bool has_local_rank(const struct process_ending *ending, int64_t local_rank)
{
    return ending->process->local_rank == local_rank && !ending->process->forked;
}

static bool lost_its_worker(const struct process_ending *ending, int64_t unused)
{
    (void)unused;
    return ending->worker.died;
}

static struct process_ending *unnamed(struct gathering *all)
{
    return all->unnamed = all->unnamed ?: add_untraced(all, UNKNOWN, UNKNOWN);
}

/* The process that a line names; NULL if it names none. */
static struct process_ending *named_in(struct gathering *all, const struct logged_ending *logged)
{
    int64_t pid = logged->kind == LOGGED_WORKER_DEATH ? UNKNOWN : logged->pid;
    struct process_ending *by_pid = find_number(&all->by_pid, pid);
    by_pid = by_pid == &all->shared_pid ? NULL : by_pid;
    if (by_pid && (logged->rank == UNKNOWN || by_pid->process->traced))
        return by_pid;
    struct process_ending *found = find_number(&all->by_rank, logged->rank);
    /* Slurm's task 0 may be a launcher of many ranks, or a process that knows of no rank. */
    if (!found && logged->rank != UNKNOWN && all->job->traced == 1 && !all->job->several &&
        logged->rank == 0)
        found = all->job->processes.items[0];
    if (!found && logged->rank != UNKNOWN)
        found = add_untraced(all, logged->rank, UNKNOWN);
    if (found && !found->process->traced)
        index_pid(all, found, pid);
    if (!found && logged->local_rank != UNKNOWN && all->job->traced)
        found = only_one(all, has_local_rank, logged->local_rank);
    return found;
}

static void take_status(struct process_ending *ending, const struct logged_ending *logged)
{
    if (is_silent(ending)) {
        ending->signal = logged->signal;
        ending->status = logged->status;
    }
    if (!ending->report || (logged->first_seen && !ending->report->first_seen))
        ending->report = logged;
}

static bool says_more(const struct logged_ending *one, const struct logged_ending *known)
{
    if (!known)
        return true;
    bool secondhand = one->error == HOST_ERROR_SECONDHAND;
    if (secondhand != (known->error == HOST_ERROR_SECONDHAND) &&
        !(secondhand ? known : one)->went_on)
        return !secondhand;
    bool at_top = one->start == STARTS_AT_TOP;
    if (at_top != (known->start == STARTS_AT_TOP))
        return at_top;
    return one->line > known->line;
}

static void take_exception(struct process_ending *ending, const struct logged_ending *logged)
{
    if (logged->of_gpu)
        ending->gpu_exception = logged;
    else if (logged->start != STARTS_ASIDE && says_more(logged, ending->exception))
        ending->exception = logged;
    ending->worker.died |= ending->exception == logged && logged->error == HOST_ERROR_WORKER_DIED;
}

static void take_crash(struct process_ending *ending, const struct logged_ending *logged)
{
    if (logged->in_worker) {
        ending->worker.died = true;
        ending->worker.signal = logged->signal;
        ending->worker.crash = ending->worker.logged = logged;
    } else if (is_silent(ending) || ending->signal == logged->signal ||
               ending->status == SIGNAL_STATUS + logged->signal) {
        /* An abort is often a victim's, so any other crash goes before it. */
        if (!ending->crash || (ending->crash->signal == SIGABRT && logged->signal != SIGABRT) ||
            (!ending->crash->python.count && ending->crash->signal == logged->signal))
            ending->crash = logged;
    }
}

static void take(struct process_ending *ending, const struct logged_ending *logged)
{
    switch (logged->kind) {
    case LOGGED_EXCEPTION:
        take_exception(ending, logged);
        break;
    case LOGGED_PEER_LOST:
        ending->lost_peer = logged;
        break;
    case LOGGED_CRASH:
        take_crash(ending, logged);
        break;
    case LOGGED_ABORT_MESSAGE:
        ending->abort_message = logged;
        break;
    case LOGGED_STATUS:
        take_status(ending, logged);
        break;
    case LOGGED_STOP:
        ending->stopped = true;
        break;
    case LOGGED_WORKER_DEATH:
        ending->worker.died = true;
        ending->worker.signal = logged->signal;
        ending->worker.logged = logged;
        ending->worker.pid = logged->pid != UNKNOWN ? logged->pid : ending->worker.pid;
        break;
    default:
        break;
    }
}

/* Whose a line that names no process can only be. */
static struct process_ending *owner_of(struct gathering *all, const struct logged_ending *logged)
{
    const struct job_ending *job = all->job;
    struct process_ending *owner = NULL;
    if (logged->kind == LOGGED_WORKER_DEATH || (logged->kind == LOGGED_CRASH && logged->in_worker))
        owner = only_one(all, lost_its_worker, 0);
    else if (logged->kind == LOGGED_CRASH ||
             (logged->kind == LOGGED_STATUS && logged->signal != UNKNOWN))
        owner = only_one(all, got_signal, logged->signal);
    else if (logged->kind == LOGGED_ABORT_MESSAGE)
        owner = only_one(all, got_signal, SIGABRT);
    else if (logged->kind == LOGGED_EXCEPTION && !job->unranked_victims)
        owner = only_one(all, exited_with_error, 0);
    if (!owner && logged->kind == LOGGED_STATUS && logged->first_seen && job->traced &&
        !job->unranked_victims && !all->by_rank.count)
        owner = only_one(all, ended_unseen, 0);
    if (!owner && !job->several)
        owner = only_one(all, may_have_failed, 0);
    return owner ?: unnamed(all);
}

static bool is_of_a_process(const struct logged_ending *logged)
{
    /* A shell gives a status once the process has gone, so later steps are another run's. */
    bool of_earlier_run = logged->kind == LOGGED_STATUS && logged->went_on &&
                          logged->rank == UNKNOWN && logged->local_rank == UNKNOWN;
    bool got_over = logged->went_far && (logged->of_gpu || logged->kind == LOGGED_PEER_LOST);
    return logged->kind < LOGGED_OOM_KILL && !of_earlier_run && !got_over && !logged->at_teardown;
}

/* torchrun gives a PID alone, and later the same PID with its rank, so ranks are taken first. */
static void take_named_lines(struct gathering *all, const struct job_output *output,
                             const struct logged_ending **left, size_t *left_count)
{
    for (int with_rank = 1; with_rank >= 0; with_rank--) {
        LIST_EACH (logged, &output->endings) {
            if (!is_of_a_process(logged) || (logged->rank != UNKNOWN) != with_rank)
                continue;
            struct process_ending *ending = named_in(all, logged);
            if (ending)
                take(ending, logged);
            else if (logged->kind != LOGGED_STOP)
                left[(*left_count)++] = logged;
            all->job->unranked_victims |= !ending && logged->kind == LOGGED_PEER_LOST;
            if (logged->kind == LOGGED_PEER_LOST)
                all->job->peer_lost = all->job->peer_lost ?: logged;
        }
    }
}

/* The line of every stack that a crash by the signal printed; NULL if they differ, or are too few.
 */
static const struct logged_ending *common_crash(const struct job_output *output, int64_t signal,
                                                size_t crashed)
{
    const struct logged_ending *found = NULL;
    size_t count = 0;
    LIST_EACH (logged, &output->endings) {
        if (logged->kind != LOGGED_CRASH || logged->signal != signal || logged->in_worker)
            continue;
        if (!logged->python.count ||
            (found && !same_line(user_frame(&found->python), user_frame(&logged->python))))
            return NULL;
        found = logged;
        count++;
    }
    return count >= crashed ? found : NULL;
}

/* Where several ranks died of its signal, a crash with no rank is theirs, and not one more. */
static void share_unnamed_crash(struct gathering *all, const struct job_output *output)
{
    const struct logged_ending *crash = all->unnamed ? all->unnamed->crash : NULL;
    size_t crashed = 0;
    LIST_EACH (ending, &all->job->processes)
        crashed += crash && *ending != all->unnamed && got_signal(*ending, crash->signal);
    if (!crashed)
        return;
    all->unnamed->crash = NULL;
    /* An abort may be a watchdog's. */
    crash = crash->signal == SIGABRT ? NULL : common_crash(output, crash->signal, crashed);
    LIST_EACH (ending, &all->job->processes)
        if (crash && *ending != all->unnamed && got_signal(*ending, crash->signal))
            take_crash(*ending, crash);
}

static void take_lines(struct gathering *all, const struct job_output *output)
{
    enum {
        MOST_SEARCHES = 64 /* each goes through all the processes */
    };
    size_t count = 0;
    const struct logged_ending **left =
        arena_alloc(all->arena, (output->endings.count + 1) * sizeof(void *));
    take_named_lines(all, output, left, &count);
    all->job->several |= all->by_rank.count > 1 || all->job->peer_lost;
    /* A status shows whose a crash was, and an exception shows whose a dead worker was. */
    static const enum logged_ending_kind order[] = {LOGGED_STATUS,        LOGGED_PEER_LOST,
                                                    LOGGED_EXCEPTION,     LOGGED_WORKER_DEATH,
                                                    LOGGED_ABORT_MESSAGE, LOGGED_CRASH};
    for (size_t step = 0; step < COUNT_OF(order); step++)
        for (size_t i = 0, searches = 0; i < count; i++)
            if (left[i]->kind == order[step])
                take(searches++ < MOST_SEARCHES ? owner_of(all, left[i]) : unnamed(all), left[i]);
}

static void take_worker_deaths(struct gathering *all, const struct facts *facts)
{
    LIST_EACH (host, &facts->host_states) {
        LIST_EACH (each, &(*host)->deaths) {
            const struct death *death = *each;
            struct process_ending *owner =
                table_find(&all->job->by_process, &death->owner, sizeof(void *));
            if (!owner || !death->loader_worker || death->ending != ENDING_SIGNAL ||
                signal_is_request((int)death->ending_code) || owner->worker.death ||
                (owner->death && death->order >= owner->death->order))
                continue;
            owner->worker = (struct worker_ending){.died = true,
                                                   .pid = death->process->pid,
                                                   .signal = death->ending_code,
                                                   .death = death};
        }
    }
}

/* A shell between `run` and the job turns a signal into a status. */
static void take_commands(struct gathering *all, const struct facts *facts)
{
    if (facts->commands.count != 1 || all->job->several)
        return;
    const struct command_ending *command = facts->commands.items;
    struct process_ending *only = only_one(all, may_have_failed, 0);
    if (!only && !all->job->traced)
        only = unnamed(all);
    if (!only || !is_silent(only))
        return;
    bool by_shell = command->ending == ENDING_EXIT && command->ending_code > SIGNAL_STATUS &&
                    signal_name((int)(command->ending_code - SIGNAL_STATUS));
    if (by_shell)
        only->signal = command->ending_code - SIGNAL_STATUS;
    else if (!only->process->traced)
        set_status(only, command->ending, command->ending_code);
}

void gather_endings(const struct run *run, const outcome_list *outcomes, struct job_ending *job)
{
    struct gathering all = {.arena = run->arena, .job = job};
    LIST_EACH (outcome, outcomes)
        if (outcome->process->traced && !outcome->superseded)
            add_traced(&all, outcome);
    job->several |= all.by_rank.count > 1;
    find_launchers(&all);
    take_worker_deaths(&all, run->facts);
    take_lines(&all, &run->facts->output);
    share_unnamed_crash(&all, &run->facts->output);
    take_commands(&all, run->facts);
    LIST_EACH (outcome, outcomes) {
        const struct process *process = outcome->process;
        struct process_ending *same =
            process->rank == UNKNOWN ? all.unnamed : find_number(&all.by_rank, process->rank);
        if (!process->traced && same)
            index_process(&all, same, process);
    }
    LIST_EACH (ending, &job->processes)
        if (is_silent(*ending) && (*ending)->crash)
            (*ending)->signal = (*ending)->crash->signal;
}
