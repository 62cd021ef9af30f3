/* The finding, headline and advice for a job that ended with no GPU failure. */
#include <signal.h>

#include "analyzer/rules/context.h"
#include "analyzer/rules/endings/describe.h"
#include "analyzer/rules/endings/host_memory.h"
#include "analyzer/rules/endings/last_line.h"
#include "analyzer/rules/endings/progress.h"

struct explanation {
    struct verdict *verdict;
    struct arena *arena;
    const struct run *run;
    const struct job_ending *job;
};

#define HEADLINE(id, name, ...)                                                                    \
    (it->verdict->finding = (id), it->verdict->detail = SAY(it->arena, name, ##__VA_ARGS__))
#define NOTE(list, name, ...)                                                                      \
    add_message(it->arena, &it->verdict->list, SAY(it->arena, name, ##__VA_ARGS__))

static const struct message *name_ended(const struct explanation *it,
                                        const struct process_ending *ending)
{
    if (ending->process->rank != UNKNOWN)
        return SAY(it->arena, RANK, ending->process->rank, NULL);
    const struct logged_ending *said = ending->raised ? ending->exception : ending->report;
    if (said && said->local_rank != UNKNOWN && (it->job->several || said->local_rank > 0))
        return SAY(it->arena, LOCAL_RANK_NUMBER, said->local_rank);
    if (it->job->several)
        return SAY(it->arena, ONE_RANK);
    return it->job->traced > 1 ? name_process(it->arena, ending->process) : SAY(it->arena, THE_JOB);
}

static bool is_nearly_full(const struct free_space *space)
{
    return space->free_files == 0 ||
           (space->free_bytes < GIB && space->free_bytes <= space->total_bytes / 50);
}

/* An error of no space seldom names its file. */
static bool only_shm_was_full(const struct explanation *it, const struct process *process)
{
    bool found = false;
    LIST_EACH (space, &run_host_of(it->run, process)->limits.free_space) {
        if (is_nearly_full(space) && !space->shared_memory)
            return false;
        found |= is_nearly_full(space);
    }
    return found;
}

/* False if no disk that `run` looked at was full. */
static bool describe_space(const struct explanation *it, const struct process *process, bool shared)
{
    const struct host_limits *limits = &run_host_of(it->run, process)->limits;
    message_list roomy = {0};
    bool any_full = false;
    LIST_EACH (space, &limits->free_space) {
        if (space->shared_memory != shared)
            continue;
        const struct message *figure =
            space->free_files == 0
                ? SAY(it->arena, NO_FILES_LEFT, space->path)
                : SAY(it->arena, SPACE_LEFT, space->path, space->free_bytes, space->total_bytes);
        any_full |= is_nearly_full(space);
        if (is_nearly_full(space))
            NOTE(evidence, AT_THE_END, figure);
        else if (shared) /* the job's own share of it went with the job */
            NOTE(evidence, SIZE_OF_SHM, space->path, space->total_bytes);
        else
            add_message(it->arena, &roomy, figure);
    }
    if (!any_full && roomy.count)
        NOTE(evidence, AT_THE_END, roomy);
    return any_full;
}

static void explain_full_shm(const struct explanation *it, const struct process *process)
{
    describe_space(it, process, true);
    NOTE(advice, ENLARGE_SHM);
}

static void explain_worker(const struct explanation *it, const struct process_ending *ending)
{
    const struct worker_ending *worker = &ending->worker;
    const struct message *who = name_ended(it, ending);
    if (worker->death)
        NOTE(evidence, WORKER_SEEN_TO_DIE, worker->pid);
    if (ending->raised || worker->logged)
        NOTE(evidence, LOG_SAYS, (ending->raised ? ending->exception : worker->logged)->quote);
    if (ending->kind == ENDING_KIND_HOST_OOM)
        HEADLINE(FINDING_HOST_OOM, WORKER_OOM_KILLED, who);
    else if (worker->signal == SIGBUS)
        HEADLINE(FINDING_SHM_FULL, WORKER_BUS_ERROR, who);
    else
        HEADLINE(FINDING_LOADER_WORKER, WORKER_DIED, who, worker->signal);

    if (ending->kind == ENDING_KIND_HOST_OOM || worker->signal == SIGKILL) {
        describe_host_memory(it->verdict, it->run, ending);
    } else if (worker->signal == SIGBUS) {
        explain_full_shm(it, ending->process);
    } else if (worker->crash && worker->crash->python.count) {
        NOTE(advice, DEBUG_NATIVE_CODE);
    } else {
        NOTE(unchecked, WORKERS_LINE_UNKNOWN);
        if (it->run->facts->commands.count || worker->signal == UNKNOWN)
            NOTE(advice, RUN_WITHOUT_WORKERS);
        else
            NOTE(advice, FIND_WORKERS_LINE);
    }
}

static void explain_exception(const struct explanation *it, const struct process_ending *ending)
{
    const struct logged_ending *exception = ending->exception;
    const struct message *who = name_ended(it, ending);
    if (exception->earlier_quote)
        NOTE(evidence, RAISED_FROM, exception->earlier_quote);
    if (exception->in_worker)
        NOTE(evidence, RAISED_IN_WORKER);
    HEADLINE(FINDING_HOST_ERROR, RAISED, who, exception->quote);
    if (exception->error == HOST_ERROR_SHM_FULL ||
        (exception->error == HOST_ERROR_DISK_FULL && only_shm_was_full(it, ending->process))) {
        HEADLINE(FINDING_SHM_FULL, RAISED_FOR_SHM, who, exception->quote);
        explain_full_shm(it, ending->process);
    } else if (exception->error == HOST_ERROR_DISK_FULL) {
        HEADLINE(FINDING_DISK_FULL, RAISED_FOR_DISK, who, exception->quote);
        describe_space(it, ending->process, false);
        NOTE(advice, FREE_DISK);
    } else if (exception->error == HOST_ERROR_WRITE_FAILED) {
        if (describe_space(it, ending->process, false))
            HEADLINE(FINDING_DISK_FULL, RAISED_FOR_DISK, who, exception->quote);
        NOTE(advice, CHECK_DISK);
    } else if (exception->error == HOST_ERROR_NO_MEMORY) {
        HEADLINE(FINDING_RAM_REFUSED, RAISED_FOR_MEMORY, who, exception->quote);
        describe_host_memory(it->verdict, it->run, ending);
        NOTE(advice, ASK_FOR_RAM);
    } else if (exception->error == HOST_ERROR_SECONDHAND) {
        NOTE(evidence, MAY_BE_SECONDHAND);
    }
    if (it->job->oom_line)
        NOTE(evidence, LOG_ALSO_SAYS, it->job->oom_line->quote);
}

static bool faulthandler_was_on(const struct explanation *it)
{
    LIST_EACH (logged, &it->run->facts->output.endings)
        if (logged->kind == LOGGED_CRASH && logged->python.count)
            return true;
    return false;
}

static void advise_on_crash(const struct explanation *it, const struct process_ending *ending)
{
    if (ending->abort_message)
        NOTE(evidence, LOG_SAYS, ending->abort_message->quote);
    if (ending->abort_message && ending->abort_message->error == HOST_ERROR_NO_MEMORY)
        NOTE(advice, ASK_FOR_RAM);
    if (ending->signal == SIGBUS) {
        describe_space(it, ending->process, true);
        NOTE(advice, CHECK_MAPPED_FILES);
    }
    bool is_python = !ending->process->traced || ending->process->python_version;
    if (!is_python || faulthandler_was_on(it))
        NOTE(advice, DEBUG_NATIVE_CODE);
    else if (it->run->facts->commands.count)
        NOTE(advice, TURN_ON_FAULTHANDLER);
    else
        NOTE(advice, RUN_FOR_CRASH_LINE);
}

static void explain_signal(const struct explanation *it, const struct process_ending *ending)
{
    const struct message *who = name_ended(it, ending);
    const struct message *first = it->job->several ? SAY(it->arena, AS_THE_FIRST) : NULL;
    const struct logged_ending *said = ending->crash ?: ending->report;
    if (said && !ending->process->traced)
        NOTE(evidence, LOG_SAYS, said->quote);
    if (ending->signal == SIGKILL) {
        bool growing = resident_was_growing(ending->process);
        HEADLINE(FINDING_KILLED, KILLED, who, first,
                 growing ? SAY(it->arena, WHILE_GROWING) : NULL);
        describe_host_memory(it->verdict, it->run, ending);
    } else if (signal_is_request((int)ending->signal) || ending->signal == SIGPIPE ||
               ending->signal == SIGALRM || ending->signal == SIGXFSZ ||
               !signal_name((int)ending->signal)) {
        HEADLINE(FINDING_SIGNAL, GOT_SIGNAL, who, ending->signal, first);
    } else {
        HEADLINE(FINDING_CRASH, CRASHED, who, ending->signal);
        advise_on_crash(it, ending);
    }
}

static bool run_was_killed(const struct explanation *it)
{
    LIST_EACH (command, &it->run->facts->commands)
        if (command->ending == ENDING_UNKNOWN)
            return true;
    return false;
}

static void advise_to_keep_output(const struct explanation *it)
{
    if (run_was_killed(it))
        NOTE(advice, ASK_WHAT_KILLED_RUN);
    else if (!it->run->facts->commands.count)
        NOTE(advice, GIVE_LOG_OR_RUN);
    else
        NOTE(advice, GIVE_OTHER_LOG);
}

static void explain_exit(const struct explanation *it, const struct process_ending *ending)
{
    HEADLINE(FINDING_EXIT, EXITED, name_ended(it, ending), ending->status,
             it->job->several ? SAY(it->arena, AS_THE_FIRST) : NULL);
    if (ending->report && !ending->process->traced)
        NOTE(evidence, LOG_SAYS, ending->report->quote);
    if (stderr_was_read(it->run))
        NOTE(evidence, NO_TRACEBACK);
    if (it->run->traced)
        advise_to_keep_output(it);
}

/* An exception that was printed but did not end the process may still be why it came to this. */
static void mention_exceptions(const struct explanation *it)
{
    const struct process_ending *found = NULL;
    LIST_EACH (each, &it->job->processes) {
        const struct logged_ending *exception = (*each)->exception;
        if (exception && !(*each)->raised && !exception->went_on &&
            exception->error != HOST_ERROR_INTERRUPT && !ended_after_request(it->job, *each) &&
            (!found || exception->line < found->exception->line))
            found = *each;
    }
    if (found)
        NOTE(evidence, PRINTED_EARLIER, name_ended(it, found), found->exception->quote,
             name_line(it->arena, found->process, &found->exception->python));
    LIST_EACH (logged, &it->run->facts->output.endings)
        if (logged->start == STARTS_ASIDE &&
            (logged->error == HOST_ERROR_SHM_FULL || logged->error == HOST_ERROR_DISK_FULL)) {
            NOTE(evidence, LOG_ALSO_SAYS, logged->quote);
            return;
        }
}

static void explain_origin(const struct explanation *it, const struct process_ending *origin)
{
    struct verdict *verdict = it->verdict;
    verdict->process = origin->process;
    verdict->process_failed = true;
    verdict->where = NULL; /* it may be that of a rank which was left waiting */
    verdict->ruled_out = (message_list){0};
    if (origin->worker.died) {
        explain_worker(it, origin);
    } else if (origin->kind == ENDING_KIND_HOST_OOM) {
        HEADLINE(FINDING_HOST_OOM, OOM_KILLED, name_ended(it, origin));
        describe_host_memory(verdict, it->run, origin);
    } else if (origin->raised) {
        explain_exception(it, origin);
    } else if (origin->signal != UNKNOWN) {
        explain_signal(it, origin);
    } else {
        explain_exit(it, origin);
    }
    adopt_last_line(verdict, it->arena, last_line_of(origin));
    if (!origin->raised)
        mention_exceptions(it);
    if (it->job->request.kind > REQUEST_SIGNAL && it->job->request.logged)
        NOTE(evidence, LOG_ALSO_SAYS, it->job->request.logged->quote);
}

/* Ctrl-C leaves a traceback, which is the best word on where the job was. */
static void adopt_interrupted_line(const struct explanation *it)
{
    LIST_EACH (ending, &it->job->processes) {
        const struct logged_ending *exception = (*ending)->exception;
        if (!it->job->several && exception && exception->error == HOST_ERROR_INTERRUPT &&
            !it->verdict->where)
            adopt_last_line(it->verdict, it->arena,
                            (struct last_line){&exception->python, LINE_OF_TRACEBACK});
    }
}

/* A handler that was to save a checkpoint may not have. */
static void mention_failed_handler(const struct explanation *it)
{
    LIST_EACH (each, &it->job->processes) {
        const struct process_ending *ending = *each;
        if (ending->raised && ending->exception->error != HOST_ERROR_SECONDHAND &&
            !ending->worker.died) {
            NOTE(evidence, THEN_RAISED, name_ended(it, ending), ending->exception->quote,
                 name_line(it->arena, ending->process, &ending->exception->python));
            return;
        }
    }
}

static void explain_request(const struct explanation *it)
{
    const struct end_request *request = &it->job->request;
    if (request->logged)
        NOTE(evidence, LOG_SAYS, request->logged->quote);
    add_message(it->arena, &it->verdict->evidence, request->sign);
    const struct received_signal *received = request->received;
    if (received && received->sender > 0 && !request->sign)
        NOTE(evidence, SENT_BY, received->number, received->sender, received->sender_name);
    find_progress(&it->verdict->ending, it->job);
    const struct message *state = describe_progress(it->verdict, it->run, it->job);
    adopt_interrupted_line(it);
    mention_exceptions(it);
    mention_failed_handler(it);
    bool progressing = it->verdict->ending.progressing == ANSWER_YES;

    switch (request->kind) {
    case REQUEST_TIME_LIMIT:
        HEADLINE(FINDING_TIME_LIMIT, HIT_TIME_LIMIT,
                 request->signal == SIGXCPU ? SAY(it->arena, OF_CPU_TIME) : NULL, state);
        if (progressing)
            NOTE(advice, ASK_FOR_TIME);
        else if (it->verdict->ending.progressing == ANSWER_NO &&
                 it->verdict->ending.quiet_seconds >= STUCK_SECONDS)
            NOTE(skip, SKIP_MORE_TIME);
        break;
    case REQUEST_CANCEL:
        HEADLINE(FINDING_CANCELLED, WAS_CANCELLED, state);
        break;
    case REQUEST_INTERRUPT:
        HEADLINE(FINDING_CANCELLED, WAS_INTERRUPTED, state);
        break;
    case REQUEST_PREEMPTION:
        HEADLINE(FINDING_CANCELLED, WAS_PREEMPTED, state);
        break;
    case REQUEST_NODE_FAILURE:
        HEADLINE(FINDING_CANCELLED, LOST_A_NODE, state);
        break;
    default:
        HEADLINE(FINDING_SIGNAL, WAS_ASKED_TO_END, request->signal, state);
        if (request->signal == SIGHUP)
            NOTE(advice, SURVIVE_HANGUP);
        else
            NOTE(advice, ASK_SCHEDULER_WHY);
    }
}

static void explain_lost_peer(const struct explanation *it)
{
    HEADLINE(FINDING_PEER_LOST, LOST_A_PEER);
    NOTE(evidence, LOG_SAYS, it->job->peer_lost->quote);
    if (it->job->oom_line)
        NOTE(evidence, LOG_ALSO_SAYS, it->job->oom_line->quote);
    mention_exceptions(it);
    NOTE(advice, READ_ALL_RANKS);
    NOTE(unchecked, CAUSE_OF_FIRST_RANK);
    limit_confidence(it->verdict, CONFIDENCE_POSSIBLE);
}

static void explain_unnamed_oom(const struct explanation *it)
{
    HEADLINE(FINDING_HOST_OOM, OOM_KILLED, SAY(it->arena, PART_OF_THE_JOB));
    it->verdict->ending.kind = ENDING_KIND_HOST_OOM;
    NOTE(evidence, LOG_SAYS, it->job->oom_line->quote);
    NOTE(advice, ASK_FOR_RAM);
}

/* All that a bare preload leaves: who recorded an exit, and where the others last called CUDA. */
static bool explain_unclear(const struct explanation *it)
{
    const struct process_ending *silent = NULL, *failed = NULL;
    size_t count = 0;
    LIST_EACH (each, &it->job->processes) {
        const struct process_ending *ending = *each;
        if (ending->part == ENDED_WELL || ending->part == NOT_ENDED || ending->history ||
            ending->launcher || ending->process->forked)
            continue;
        if (ending->kind != ENDING_KIND_UNKNOWN)
            failed = failed ?: ending;
        else if (ending->process->traced)
            silent = ending;
        count += ending->kind != ENDING_KIND_UNKNOWN || ending->process->traced;
    }
    if (!silent && !failed)
        return false;
    if (count == 1 && silent) {
        HEADLINE(FINDING_ENDING_UNKNOWN, LEFT_NO_ENDING, name_ended(it, silent),
                 known_dead(it->run, silent) ? NULL : SAY(it->arena, MAY_STILL_RUN));
        it->verdict->process = silent->process;
        describe_host_memory(it->verdict, it->run, silent);
        adopt_last_line(it->verdict, it->arena, last_line_of(silent));
    } else {
        HEADLINE(FINDING_ENDING_UNKNOWN, ORDER_NOT_SHOWN);
    }
    if (silent && it->job->several && !silent->process->collectives.known) {
        NOTE(unchecked, MAY_HAVE_HUNG);
        limit_confidence(it->verdict, CONFIDENCE_POSSIBLE);
    } else if (silent && count == 1 && !silent->process->watch &&
               silent->process->live_work == UNKNOWN) {
        NOTE(unchecked, MAY_HAVE_WAITED_FOR_GPU);
        limit_confidence(it->verdict, CONFIDENCE_POSSIBLE);
    }
    mention_exceptions(it);
    advise_to_keep_output(it);
    return true;
}

static bool explain_running(const struct explanation *it)
{
    const struct process *running = NULL;
    size_t count = 0;
    LIST_EACH (ending, &it->job->processes) {
        if ((*ending)->part == NOT_ENDED && !(*ending)->launcher && !(*ending)->process->forked) {
            running = (*ending)->process;
            count++;
        }
    }
    if (!running)
        return false;
    const struct process_sample *sample = count == 1 ? last_sample(running) : NULL;
    bool quiet = sample && sample->quiet_seconds > WORKING_SECONDS && resting_sample(running);
    it->verdict->detail = SAY(it->arena, STILL_RUNS);
    if (quiet)
        NOTE(evidence, QUIET_SO_FAR, sample->quiet_seconds,
             name_line(it->arena, running, last_seen_line(running).stack));
    NOTE(advice, ATTACH_TO_IT, running->pid);
    return true;
}

/* The launcher or the shell failed, and no process that used the GPU did. */
static bool explain_command(const struct explanation *it)
{
    LIST_EACH (command, &it->run->facts->commands) {
        if (command_exited_with_0(command) || command->ending_code == UNKNOWN)
            continue;
        bool signalled = command->ending == ENDING_SIGNAL;
        const struct message *who = SAY(it->arena, THE_COMMAND);
        if (signalled)
            HEADLINE(FINDING_SIGNAL, GOT_SIGNAL, who, command->ending_code, NULL);
        else
            HEADLINE(FINDING_EXIT, EXITED, who, command->ending_code, NULL);
        mention_exceptions(it);
        return true;
    }
    return false;
}

bool explain_ending(struct verdict *verdict, const struct run *run, const struct job_ending *job)
{
    const struct explanation *it = &(struct explanation){verdict, run->arena, run, job};
    const struct end_request *request = &job->request;
    /* A launcher sends a bare signal too, when a rank has failed. */
    bool asked = request->kind > REQUEST_SIGNAL || (request->kind && !job->peer_lost) ||
                 (request->logged && request->logged->kind == LOGGED_SIGNAL && !job->several);
    bool cancelled_for_memory = request->kind == REQUEST_CANCEL && request->logged &&
                                job->oom_line && job->oom_line->line < request->logged->line;
    if (job->origin)
        explain_origin(it, job->origin);
    else if (job->oom_line && (request->kind <= REQUEST_SIGNAL || cancelled_for_memory))
        explain_unnamed_oom(it);
    else if (asked)
        explain_request(it);
    else if (job->peer_lost)
        explain_lost_peer(it);
    else
        return explain_unclear(it) || explain_running(it) || explain_command(it);
    return true;
}

void explain_clean_end(struct verdict *verdict, const struct run *run, const struct job_ending *job)
{
    const struct explanation *it = &(struct explanation){verdict, run->arena, run, job};
    LIST_EACH (ending, &job->processes) {
        if ((*ending)->part == ENDED_FROM_OUTSIDE && (*ending)->status == 0) {
            explain_request(it);
            NOTE(evidence, OBEYED_REQUEST);
            return;
        }
    }
}
