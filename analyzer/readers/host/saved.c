#include "analyzer/readers/host/saved.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "analyzer/facts/host_json.h"
#include "analyzer/readers/host/host.h"
#include "analyzer/readers/host/machine.h"
#include "analyzer/readers/live/saved_sample.h"
#include "analyzer/readers/log/log.h"

#define NAME_TIME_FORMAT "%Y%m%dT%H%M%S"

enum {
    KERNEL_RANDOM_BYTES = 16,
    /* With one `run` for each of thousands of ranks, those that failed first matter most. */
    MAX_STDERR_COPIES = 32,
    MAX_SAMPLES_BYTES = 1 << 30, /* of all the runs of a job together */
};

static const char *const stderr_copy_names[] = {
    [STDERR_SHARED] = "shared", [STDERR_NOT_KEPT] = "not-kept"};

const char *saved_run_name(struct arena *arena, double start_time)
{
    time_t seconds = (time_t)start_time;
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, NAME_TIME_FORMAT, gmtime_r(&seconds, &parts));
    char *host = arena_strdup(arena, machine_name(arena));
    for (char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.')
            *at = '-';
    /* Containers can share a host name and a PID, and start in the same millisecond. */
    unsigned long random =
        crc32(0, (const unsigned char *)getauxval(AT_RANDOM), KERNEL_RANDOM_BYTES);
    return arena_printf(arena, "%s.%03dZ.%s.%d.%08lx", stamp,
                        (int)((start_time - (double)seconds) * 1000), host, getpid(), random);
}

double saved_run_time(const char *name)
{
    struct tm parts = {0};
    const char *fraction = strptime(name, NAME_TIME_FORMAT, &parts);
    return fraction && *fraction == '.' ? (double)timegm(&parts) + strtod(fraction, NULL) : UNKNOWN;
}

saved_run_list host_list_saved_runs(struct arena *arena, const char *folder)
{
    saved_run_list runs = {0};
    DIR *files = opendir(folder);
    for (struct dirent *entry; files && (entry = readdir(files));) {
        const char *name = entry->d_name;
        if (text_ends_with(name, SAVED_RUN_SUFFIX))
            *LIST_PUSH(arena, &runs) = (struct saved_run){
                arena_strndup(arena, name, strlen(name) - strlen(SAVED_RUN_SUFFIX)),
                saved_run_time(name)};
    }
    if (files)
        closedir(files);
    return runs;
}

bool saved_write(const char *folder, const char *name, const char *suffix, const char *bytes,
                 size_t length)
{
    char path[PATH_MAX], partial[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, suffix);
    snprintf(partial, sizeof partial, "%s/.%s.XXXXXX", folder, name);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return false;
    for (ssize_t count; length && (count = write(file, bytes, length)) > 0; length -= count)
        bytes += count;
    if (close(file) == 0 && !length && rename(partial, path) == 0)
        return true;
    int error = errno;
    unlink(partial);
    errno = error;
    return false;
}

json_t *saved_run_json(const struct command_ending *command, double start_time, json_t *host_facts)
{
    json_t *document = json_pack("{s:s, s:i}", "type", "run", "format", SAVED_FORMAT);
    set_text(document, "run", command->run);
    set_text(document, "host", command->host);
    set_number(document, "pid", command->pid);
    set_time(document, "start_time", start_time);
    set_time(document, "end_time", command->time);
    if (command->ending == ENDING_EXIT || command->ending == ENDING_SIGNAL)
        set_number(document, command->ending == ENDING_EXIT ? "status" : "signal",
                   command->ending_code);
    if (command->stall_seconds > 0)
        set_time(document, "stall_seconds", command->stall_seconds);
    set_text(document, "stderr", stderr_copy_names[command->stderr_copy]);
    set_flag(document, "keeps_state", command->keeps_state);
    json_object_set(document, "machine", host_facts);
    return document;
}

static const char *add_document(struct facts *facts, const json_t *document, bool with_ending)
{
    struct arena *arena = &facts->arena;
    struct command_ending command = {
        .host = field_text(arena, document, "host"),
        .run = field_text(arena, document, "run"),
        .pid = field_number(document, "pid"),
        .time = field_time(document, "end_time"),
        .ending_code = UNKNOWN,
        .keeps_state = field_flag(document, "keeps_state"),
    };
    if (field_time(document, "stall_seconds") > 0)
        command.stall_seconds = field_time(document, "stall_seconds");
    for (size_t i = 0; i < COUNT_OF(stderr_copy_names); i++)
        if (text_equals(field_text(arena, document, "stderr"), stderr_copy_names[i]))
            command.stderr_copy = (enum stderr_copy)i;
    if (field_number(document, "format") > SAVED_FORMAT)
        return "it is of a newer format: upgrade cudnnwatch";
    if (field_number(document, "format") != SAVED_FORMAT || !command.host || !command.run)
        return "it is damaged, or was not written by `cudnnwatch run`";
    if ((command.ending_code = field_number(document, "signal")) != UNKNOWN)
        command.ending = ENDING_SIGNAL;
    else if ((command.ending_code = field_number(document, "status")) != UNKNOWN)
        command.ending = ENDING_EXIT;
    if (with_ending)
        *LIST_PUSH(arena, &facts->commands) = command;
    host_merge_json(facts, facts_host(facts, command.host), json_object_get(document, "machine"));
    return NULL;
}

static const char *parse_run_file(struct facts *facts, const char *text, size_t length,
                                  bool with_ending)
{
    if (length > SAVED_MAX_BYTES)
        return "it is over the limit of 4 MiB";
    json_t *document = json_loadb(text, length, 0, NULL);
    const char *problem = add_document(facts, document, with_ending);
    json_decref(document);
    return problem;
}

const char *saved_run_parse(struct facts *facts, const char *text, size_t length)
{
    return parse_run_file(facts, text, length, true);
}

struct wanted_run {
    const char *name;
    double first_trouble; /* of a failure that no work followed, else long after any */
};
typedef LIST(struct wanted_run) wanted_runs;

static double first_trouble(const struct process *process)
{
    double first = 1e12;
    LIST_EACH (failure, &process->failures)
        if (failure->went_on != ANSWER_YES && failure->time < first)
            first = failure->time;
    return first;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct wanted_run *)left)->name,
                  ((const struct wanted_run *)right)->name);
}

static int by_trouble(const void *left, const void *right)
{
    double gap = ((const struct wanted_run *)left)->first_trouble -
                 ((const struct wanted_run *)right)->first_trouble;
    return gap < 0 ? -1 : gap > 0 ? 1 : by_name(left, right);
}

static wanted_runs runs_in(struct facts *facts, struct arena *scratch, const char *untraced_run)
{
    wanted_runs runs = {0};
    if (untraced_run)
        *LIST_PUSH(scratch, &runs) = (struct wanted_run){untraced_run, 0};
    LIST_EACH (process, &facts->processes)
        if ((*process)->run && !strchr((*process)->run, '/'))
            *LIST_PUSH(scratch, &runs) =
                (struct wanted_run){(*process)->run, first_trouble(*process)};
    if (!runs.items)
        return runs;
    qsort(runs.items, runs.count, sizeof *runs.items, by_name);
    struct wanted_run *last = runs.items;
    LIST_EACH (run, &runs) {
        if (!text_equals(run->name, last->name))
            *++last = *run;
        else if (run->first_trouble < last->first_trouble)
            last->first_trouble = run->first_trouble;
    }
    runs.count = last - runs.items + 1;
    qsort(runs.items, runs.count, sizeof *runs.items, by_trouble);
    return runs;
}

static void read_run_file(struct facts *facts, const char *folder, const char *name,
                          bool with_ending)
{
    struct arena scratch = {0};
    const char *path = arena_printf(&scratch, "%s/%s" SAVED_RUN_SUFFIX, folder, name);
    size_t length = 0;
    const char *text = read_file_start(&scratch, path, SAVED_MAX_BYTES + 1, &length);
    const char *problem = text              ? parse_run_file(facts, text, length, with_ending)
                          : errno == ENOENT ? NULL
                                            : strerror(errno);
    if (problem)
        *LIST_PUSH(&facts->arena, &facts->notes) =
            arena_printf(&facts->arena, "%s was left out: %s", path, problem);
    arena_release(&scratch);
}

/* Gives the number of bytes read. */
static size_t read_sample_file(struct facts *facts, const struct trace_index *traces,
                               const char *folder, const char *name, size_t read_so_far)
{
    struct arena scratch = {0};
    const char *path = arena_printf(&scratch, "%s/%s" SAVED_SAMPLE_SUFFIX, folder, name);
    size_t length = 0;
    bool has_room = read_so_far < MAX_SAMPLES_BYTES;
    const char *text =
        read_file_start(&scratch, path, has_room ? SAVED_SAMPLE_MAX_BYTES + 1 : 0, &length);
    const char *problem = NULL;
    if (text)
        problem = has_room ? saved_sample_parse(facts, traces, text, length)
                           : "the job's samples are over 1 GiB in all";
    else if (errno != ENOENT)
        problem = strerror(errno);
    if (problem)
        *LIST_PUSH(&facts->arena, &facts->notes) =
            arena_printf(&facts->arena, "%s was left out: %s", path, problem);
    arena_release(&scratch);
    return length;
}

static int by_host_and_pid(const void *left, const void *right)
{
    const struct process *one = *(struct process *const *)left;
    const struct process *other = *(struct process *const *)right;
    return strcmp(one->host, other->host) ?: (one->pid > other->pid) - (one->pid < other->pid);
}

/* Where each rank has its own `run`, the other ranks looked like strangers to it. */
static void recognise_other_ranks(struct facts *facts, struct arena *scratch)
{
    LIST(struct process *) ranks = {0};
    LIST_EACH (process, &facts->processes)
        if ((*process)->host)
            *LIST_PUSH(scratch, &ranks) = *process;
    if (!ranks.items)
        return;
    qsort(ranks.items, ranks.count, sizeof *ranks.items, by_host_and_pid);
    struct process sought, *key = &sought;
    LIST_EACH (host, &facts->hosts) {
        sought.host = (*host)->name ?: "";
        LIST_EACH (snapshot, &(*host)->snapshots) {
            LIST_EACH (gpu, &snapshot->gpus) {
                LIST_EACH (holder, &gpu->holders) {
                    sought.pid = holder->pid;
                    if (holder->in_job == ANSWER_NO &&
                        bsearch(&key, ranks.items, ranks.count, sizeof key, by_host_and_pid))
                        holder->in_job = ANSWER_YES;
                }
            }
        }
    }
}

void host_read_saved(struct facts *facts, const char *folder, const char *untraced_run,
                     struct attempt_owns owns)
{
    struct arena scratch = {0};
    wanted_runs runs = runs_in(facts, &scratch, untraced_run);
    struct trace_index traces = trace_index_of(&scratch, facts);
    size_t sample_bytes = 0;
    LIST_EACH (run, &runs) {
        read_run_file(facts, folder, run->name, owns.ending);
        sample_bytes += read_sample_file(facts, &traces, folder, run->name, sample_bytes);
    }
    if (runs.count > 1)
        recognise_other_ranks(facts, &scratch);

    size_t copies = 0;
    LIST_EACH (run, &runs) {
        const char *path = arena_printf(&scratch, "%s/%s" SAVED_STDERR_SUFFIX, folder, run->name);
        if (access(path, F_OK) != 0)
            continue;
        if (!owns.stderr_copy) {
            *LIST_PUSH(&facts->arena, &facts->notes) =
                "the job's stderr was left out: it also tells of attempts that ended in another "
                "way";
            break;
        }
        if (copies++ == MAX_STDERR_COPIES) {
            *LIST_PUSH(&facts->arena, &facts->notes) = arena_printf(
                &facts->arena, "only the stderr of the %d commands that failed first was read",
                MAX_STDERR_COPIES);
            break;
        }
        /* The job may have written anything there, so a copy that is no log is no error. */
        log_read_path(facts, arena_strdup(&facts->arena, path), LOG_AS_ONE_RUN);
    }
    arena_release(&scratch);
}
