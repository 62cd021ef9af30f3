#include "analyzer/supervise/monitor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/base/clock.h"
#include "analyzer/facts/host_json.h"
#include "analyzer/facts/limits_json.h"
#include "analyzer/readers/host/machine.h"
#include "analyzer/readers/host/saved.h"
#include "analyzer/readers/log/log.h"

enum {
    /* Starting NVML on a host with eight idle GPUs takes seconds. */
    NVML_SECONDS = 15,
    MAX_TIMEOUTS = 3, /* each may leave a process wedged in the driver */
    CLOSING_SECONDS = 3,
    FILE_SECONDS = 10,

    /* Healthy jobs fail calls by the thousand: a burst of snapshots, then one in each period. */
    SNAPSHOT_BURST = 8,
    SNAPSHOT_PERIOD_SECONDS = 5,
    KEPT_FIRST_SNAPSHOTS = 3,
    KEPT_LAST_SNAPSHOTS = 5,

    POLLING_SECONDS = 1,
    REST_PER_LOOK = 50, /* reading traces takes a fiftieth of a core at most */
};

static const double least_rest_seconds = 0.01, healthy_closing_seconds = 0.25;

static void save_file(struct monitor *monitor, const char *suffix, const char *bytes, size_t length)
{
    monitor->save_failed |=
        !monitor->folder || !bytes ||
        !saved_write(monitor->folder, monitor->command.run, suffix, bytes, length);
}

static char *run_file_text(const struct monitor *monitor)
{
    json_t *document = saved_run_json(&monitor->command, monitor->start_time, monitor->host_facts);
    char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    return text;
}

static void save(struct monitor *monitor)
{
    monitor->unsaved = monitor->save_failed = false;
    char *text = run_file_text(monitor);
    save_file(monitor, SAVED_RUN_SUFFIX, text, text ? strlen(text) : 0);
    free(text);
    if (!monitor->excerpt || !monitor->stderr_wanted)
        return;
    struct arena arena = {0};
    size_t length;
    monitor->saved_error_lines = excerpt_error_lines(monitor->excerpt);
    const char *copy = excerpt_text(&arena, monitor->excerpt, &length);
    if (length)
        save_file(monitor, SAVED_STDERR_SUFFIX, copy, length);
    arena_release(&arena);
}

static void note_shared_stderr(struct monitor *monitor)
{
    if (monitor->command.stderr_copy == STDERR_OWN && excerpt_is_shared(monitor->excerpt)) {
        monitor->command.stderr_copy = STDERR_SHARED;
        monitor->unsaved = true;
    }
}

static void limit_snapshots(struct host *host)
{
    if (host->snapshots.count <= KEPT_FIRST_SNAPSHOTS + KEPT_LAST_SNAPSHOTS)
        return;
    memmove(host->snapshots.items + KEPT_FIRST_SNAPSHOTS,
            host->snapshots.items + host->snapshots.count - KEPT_LAST_SNAPSHOTS,
            KEPT_LAST_SNAPSHOTS * sizeof *host->snapshots.items);
    host->snapshots.count = KEPT_FIRST_SNAPSHOTS + KEPT_LAST_SNAPSHOTS;
}

/* The facts are kept as JSON between gatherings, since an arena would grow for weeks. */
static void take_in(struct monitor *monitor, struct gathering *gathering)
{
    if (gathering->helper.state == HELPER_IDLE)
        return;
    struct facts facts = {0};
    struct host *host = facts_host(&facts, NULL);
    host_merge_json(&facts, host, monitor->host_facts);
    size_t kept = 0;
    LIST_EACH (text,
               &host->unchecked) /* this gathering replaces what earlier ones left unchecked */
        if (!text_starts_with(*text, gathering->topic))
            host->unchecked.items[kept++] = *text;
    host->unchecked.count = kept;

    helper_wait(&gathering->helper);
    if (gathering == &monitor->gpus) {
        monitor->timeouts = gathering->helper.state == HELPER_TIMED_OUT ? monitor->timeouts + 1 : 0;
        if (gathering->helper.state == HELPER_DONE)
            host->nvml_error = NULL;
    }
    gathering_finish(gathering, &facts, host);
    limit_snapshots(host);
    limit_xids(host);
    json_t *updated = host_to_json(host);
    monitor->unsaved |= !json_equal(updated, monitor->host_facts);
    json_decref(monitor->host_facts);
    monitor->host_facts = updated;
    arena_release(&facts.arena);
}

static void ask_for_xids(struct monitor *monitor)
{
    gather_xids(&monitor->xids, CLOSING_SECONDS, monitor->kernel_log,
                (struct period){monitor->start_time, seconds_since_epoch()});
}

/* The job's orphans are no longer its descendants, so those with a trace are named too. */
static void ask_for_gpus(struct monitor *monitor, double seconds, const struct facts *traced,
                         pid_t failing)
{
    struct arena arena = {0};
    struct job_processes job = {.root = getpid()};
    *LIST_PUSH(&arena, &job.pids) = monitor->command.pid;
    LIST_EACH (process, &traced->processes)
        if (machine_may_share_pids((*process)->pid_namespace))
            *LIST_PUSH(&arena, &job.pids) = (*process)->pid;
    if (monitor->timeouts < MAX_TIMEOUTS)
        gather_gpus(&monitor->gpus, seconds, &job, failing);
    arena_release(&arena);
}

void monitor_prepare(struct monitor *monitor, struct arena *arena, const char *folder,
                     const char *run, double start_time)
{
    *monitor = (struct monitor){
        .folder = folder,
        .command = {.host = machine_name(arena),
                    .run = run,
                    .pid = UNKNOWN,
                    .time = UNKNOWN,
                    .stderr_copy = STDERR_NOT_KEPT,
                    .keeps_state = folder},
        .start_time = start_time,
        .traces.changes = -1,
        .kernel_log = kernel_log_follow(),
        .oom_counts = read_oom_counts(""),
        .host_facts = json_object(),
        .unsaved = true,
    };
    /* Now, since the OOM killer may end `run` along with the rest of its cgroup. */
    struct host_limits limits = HOST_LIMITS_UNKNOWN;
    read_memory_limits(&limits, (struct oom_counts){UNKNOWN, UNKNOWN}, "");
    set_host_limits(monitor->host_facts, &limits);
    if (folder)
        run_traces_open(&monitor->traces, folder, run);
}

void monitor_start(struct monitor *monitor, pid_t job, const struct excerpt *excerpt)
{
    monitor->command.pid = job;
    monitor->excerpt = excerpt;
    monitor->command.stderr_copy = excerpt ? STDERR_OWN : STDERR_NOT_KEPT;
    ask_for_gpus(monitor, NVML_SECONDS, &(struct facts){0}, 0);
}

static void look_for_failures(struct monitor *monitor)
{
    double began = seconds_now();
    struct facts traced = {0};
    const struct process *failing = run_traces_next_failure(&monitor->traces, &traced);
    monitor->look_wanted = failing; /* other traces may have changed too */
    if (failing) {
        bool visible = machine_may_share_pids(failing->pid_namespace);
        ask_for_gpus(monitor, NVML_SECONDS, &traced, visible ? failing->pid : monitor->command.pid);
        ask_for_xids(monitor);
        monitor->stderr_wanted = monitor->unsaved = true;
        monitor->snapshots_due = (monitor->snapshots_due > began ? monitor->snapshots_due : began) +
                                 SNAPSHOT_PERIOD_SECONDS;
    }
    arena_release(&traced.arena);

    double now = seconds_now(), rest = (now - began) * REST_PER_LOOK;
    double least = monitor->traces.changes < 0 ? POLLING_SECONDS : least_rest_seconds;
    double allowed = monitor->snapshots_due - (SNAPSHOT_BURST - 1) * SNAPSHOT_PERIOD_SECONDS;
    rest = rest < least ? least : rest > SNAPSHOT_PERIOD_SECONDS ? SNAPSHOT_PERIOD_SECONDS : rest;
    monitor->next_look = now + rest > allowed ? now + rest : allowed;
}

static bool is_busy(const struct gathering *gathering)
{
    return gathering->helper.state != HELPER_IDLE;
}

double monitor_step(struct monitor *monitor, struct pollfd waits[MONITOR_WAITS])
{
    struct gathering *gatherings[] = {&monitor->gpus, &monitor->xids};
    for (size_t i = 0; i < COUNT_OF(gatherings); i++)
        if (helper_poll(&gatherings[i]->helper))
            take_in(monitor, gatherings[i]);

    bool may_look = monitor->folder && !is_busy(&monitor->gpus) && !is_busy(&monitor->xids);
    monitor->look_wanted |= waits[2].revents || monitor->traces.changes < 0;
    if (may_look && monitor->look_wanted && seconds_now() >= monitor->next_look)
        look_for_failures(monitor);
    if (monitor->excerpt && excerpt_error_lines(monitor->excerpt) > monitor->saved_error_lines)
        monitor->stderr_wanted = monitor->unsaved = true;
    note_shared_stderr(monitor);
    if (monitor->unsaved)
        save(monitor);

    for (size_t i = 0; i < COUNT_OF(gatherings); i++)
        waits[i] =
            (struct pollfd){is_busy(gatherings[i]) ? gatherings[i]->helper.output : -1, POLLIN, 0};
    waits[2] = (struct pollfd){monitor->look_wanted ? -1 : monitor->traces.changes, POLLIN, 0};
    double until_look = monitor->next_look - seconds_now();
    return may_look && monitor->look_wanted && until_look < POLLING_SECONDS ? until_look
                                                                            : POLLING_SECONDS;
}

void monitor_job_ended(struct monitor *monitor, enum ending ending, int code)
{
    monitor->command.ending = ending;
    monitor->command.ending_code = code;
    monitor->command.time = seconds_since_epoch();
    monitor->stderr_wanted |= ending != ENDING_EXIT || code != 0;
    save(monitor);
}

static void hurry(struct gathering *gathering, double deadline)
{
    if (gathering->helper.deadline > deadline)
        gathering->helper.deadline = deadline;
}

static void gather_after_trouble(struct monitor *monitor, const struct facts *traced)
{
    struct arena arena = {0};
    wanted_libraries libraries = {0};
    LIST_EACH (process, &traced->processes)
        if (worth_gathering_for(*process))
            want_libraries_of(&arena, &libraries, *process, &(struct host){0});
    LIST_EACH (process, &traced->processes)
        want_libraries_of(&arena, &libraries, *process, &(struct host){0});
    struct gathering code = {0}, limits = {0};
    gather_limits(&limits, CLOSING_SECONDS, &monitor->oom_counts);
    gather_device_code(&code, FILE_SECONDS, &libraries);
    arena_release(&arena);

    take_in(monitor, &monitor->xids);
    ask_for_xids(monitor);
    hurry(&monitor->gpus, seconds_now() + CLOSING_SECONDS);
    take_in(monitor, &monitor->gpus);
    if (!monitor->timeouts) /* the last failure may have come too late for a snapshot */
        ask_for_gpus(monitor, CLOSING_SECONDS, traced, 0);
    take_in(monitor, &monitor->gpus);
    take_in(monitor, &monitor->xids);
    take_in(monitor, &limits);
    take_in(monitor, &code);
}

void monitor_finish(struct monitor *monitor, const struct facts *traced, bool may_have_failed)
{
    monitor->stderr_wanted = may_have_failed;
    note_shared_stderr(monitor);
    if (may_have_failed) {
        save(monitor);
        gather_after_trouble(monitor, traced);
    } else {
        /* A short job can end before its first snapshot, which `diff` would like to have. */
        double deadline = seconds_now() + (traced->processes.count ? healthy_closing_seconds : 0);
        hurry(&monitor->gpus, deadline);
        take_in(monitor, &monitor->gpus);
        take_in(monitor, &monitor->xids);
        struct arena arena = {0};
        if (monitor->folder)
            unlink(arena_printf(&arena, "%s/%s" SAVED_STDERR_SUFFIX, monitor->folder,
                                monitor->command.run));
        arena_release(&arena);
    }
    if (monitor->unsaved || monitor->save_failed)
        save(monitor);
}

static void hand_over_stderr(const struct excerpt *excerpt, struct facts *facts)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    size_t length;
    const char *copy = excerpt_text(&facts->arena, excerpt, &length);
    fcntl(ends[1], F_SETPIPE_SZ, EXCERPT_MAX_BYTES);
    size_t room = fcntl(ends[1], F_GETPIPE_SZ), skipped = length > room ? length - room : 0;
    ssize_t written = write(ends[1], copy + skipped, length - skipped);
    close(ends[1]);
    if (written > 0)
        log_read_descriptor(facts, ends[0], "the job's stderr", LOG_AS_ONE_RUN);
    close(ends[0]);
}

void monitor_hand_over(const struct monitor *monitor, struct facts *facts)
{
    char *text = run_file_text(monitor);
    if (text && !facts->commands.count)
        saved_run_parse(facts, text, strlen(text));
    free(text);
    if (monitor->excerpt && monitor->stderr_wanted && !facts->output.lines &&
        !facts->stderr_withheld)
        hand_over_stderr(monitor->excerpt, facts);
}
