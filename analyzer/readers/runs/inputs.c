#include "analyzer/readers/runs/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/readers/host/saved.h"
#include "analyzer/readers/live/in_flight.h"
#include "analyzer/readers/log/log.h"
#include "analyzer/readers/runs/folders.h"
#include "analyzer/readers/runs/newest.h"
#include "analyzer/readers/runs/state_file.h"
#include "analyzer/readers/trace/file_name.h"
#include "analyzer/readers/trace/recognise.h"

enum {
    LARGE_FOLDER_TRACES = 1000,
    CLOCKS_DIFFER_SECONDS = 24 * 60 * 60,
};

static struct arena *arena_of(struct inputs *inputs)
{
    return &inputs->reader.facts->arena;
}

static bool refuse(const char *name, const char *problem)
{
    if (problem)
        complain("%s: %s", name, problem);
    return !problem;
}

static bool is_new(struct inputs *inputs, const struct stat *status)
{
    uint64_t key[] = {status->st_dev, status->st_ino};
    size_t known = inputs->seen.count;
    table_entry(arena_of(inputs), &inputs->seen, key, sizeof key);
    return inputs->seen.count > known;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_texts(text_list *texts)
{
    if (texts->count)
        qsort(texts->items, texts->count, sizeof *texts->items, compare_texts);
}

static void remember_folder(struct inputs *inputs, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) == 0 && is_new(inputs, &status))
        *LIST_PUSH(arena_of(inputs), &inputs->folders) = folder;
}

/* The first bytes, which stay there for whichever reader gets the input. */
static size_t peek(int descriptor, char *head, size_t size)
{
    off_t position = lseek(descriptor, 0, SEEK_CUR);
    ssize_t length = position < 0 ? -1 : pread(descriptor, head, size, position);
    if (length < 0)
        length = recv(descriptor, head, size, MSG_PEEK);
    int copy[2];
    if (length < 0 && pipe2(copy, O_CLOEXEC) == 0) {
        length = tee(descriptor, copy[1], size, 0);
        length = length > 0 ? read(copy[0], head, length) : 0;
        close(copy[0]);
        close(copy[1]);
    }
    return length > 0 ? length : 0;
}

static bool is_trace_name(const char *name)
{
    return text_ends_with(name, ".jsonl") || text_ends_with(name, ".jsonl.gz");
}

static bool read_log(struct inputs *inputs, int descriptor, const char *name)
{
    struct facts *facts = inputs->reader.facts;
    size_t first = facts->processes.count, failures = 0;
    const char *problem = log_read_descriptor(facts, descriptor, name, inputs->log_run);
    if (problem) {
        complain("%s", problem);
        return false;
    }
    for (size_t i = first; i < facts->processes.count; i++)
        failures += facts->processes.items[i]->failures.count;
    /* The user thinks that this is a trace, and would trust "nothing wrong" as its verdict. */
    if (is_trace_name(name) && !failures)
        return refuse(name, "not a cudnnwatch trace (it does not start with a process record), "
                            "nor a log with a GPU error in it");
    return true;
}

static bool read_stream(struct inputs *inputs, int descriptor, const char *name)
{
    char head[16384];
    if (!trace_recognised(head, peek(descriptor, head, sizeof head)))
        return read_log(inputs, descriptor, name);
    if (descriptor != STDIN_FILENO)
        remember_folder(inputs, dirname(arena_strdup(arena_of(inputs), name)));
    return refuse(name, trace_read_descriptor(&inputs->reader, descriptor, name));
}

static const char *read_folder_entry(struct inputs *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    if (!is_new(inputs, &status))
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return strerror(errno);
    const char *problem = trace_read_descriptor(&inputs->reader, descriptor, path);
    close(descriptor);
    return problem;
}

static const char *path_in(struct arena *arena, const char *folder, const char *name)
{
    return arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

/* The paths of its traces. False, with errno set, if it cannot be listed. */
static bool list_folder(struct arena *arena, const char *folder, text_list *paths)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && is_trace_name(entry->d_name))
            *LIST_PUSH(arena, paths) = path_in(arena, folder, entry->d_name);
    closedir(listing);
    sort_texts(paths);
    return true;
}

static bool holds_runs(const char *folder)
{
    DIR *listing = folder ? opendir(folder) : NULL;
    bool holds = false;
    for (struct dirent *entry; listing && !holds && (entry = readdir(listing));)
        holds = (entry->d_name[0] != '.' && is_trace_name(entry->d_name)) ||
                text_ends_with(entry->d_name, SAVED_RUN_SUFFIX);
    if (listing)
        closedir(listing);
    return holds;
}

static void read_or_pass_over(void *context, const char *path)
{
    struct inputs *inputs = context;
    const char *problem = read_folder_entry(inputs, path);
    inputs->unread--;
    if (problem)
        *LIST_PUSH(arena_of(inputs), &inputs->passed_over) =
            arena_printf(arena_of(inputs), "%s: %s", path, problem);
}

/* Gives the time from which every trace was read. */
static double read_traces(struct inputs *inputs, const text_list *paths)
{
    inputs->unread += paths->count;
    if (inputs->newest_only && paths->count > LARGE_FOLDER_TRACES)
        return read_newest_run(paths, &inputs->reader.traces, read_or_pass_over, inputs);
    const char *only_run = inputs->reader.only_run;
    double since = only_run ? saved_run_time(only_run) - CLOCKS_DIFFER_SECONDS : -INFINITY;
    struct trace_name name;
    LIST_EACH (path, paths)
        if (!trace_name_parse(file_name(*path), &name) || name.time >= since)
            read_or_pass_over(inputs, *path);
    return since;
}

static bool read_folder(struct inputs *inputs, const char *folder)
{
    struct arena *arena = arena_of(inputs);
    text_list paths = {0};
    if (!list_folder(arena, folder, &paths))
        return inputs->may_be_empty || refuse(folder, strerror(errno));
    saved_run_list saved = host_list_saved_runs(arena, folder);
    if (!paths.count && !saved.count && !inputs->may_be_empty) {
        const char *inner = path_in(arena, folder, DEFAULT_TRACE_FOLDER);
        if (holds_runs(inner))
            return read_folder(inputs, inner);
        return refuse(folder, "no traces (*.jsonl) in this folder. A process that never calls CUDA "
                              "leaves none; to read a log, name its file");
    }
    remember_folder(inputs, folder);
    size_t first = inputs->passed_over.count;
    double since = read_traces(inputs, &paths);
    LIST_EACH (run, &saved) /* an earlier one may have traces among those that were not read */
        if (run->start_time >= since)
            *LIST_PUSH(arena, &inputs->saved_runs) = *run;
    if (inputs->passed_over.count - first < paths.count || saved.count || inputs->may_be_empty)
        return true;
    for (size_t i = first; i < inputs->passed_over.count && i < first + 5; i++)
        complain("%s", inputs->passed_over.items[i]);
    return refuse(folder, "none of the traces in this folder can be read");
}

static bool is_kept_beside_traces(const char *path)
{
    static const char *const suffixes[] = {STATE_FILE_SUFFIX, REQUEST_FILE_SUFFIX,
                                           SAVED_SAMPLE_SUFFIX, IN_FLIGHT_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(path, suffixes[i]))
            return true;
    return false;
}

/*
 * FOLDER/ with a wildcard also names the files that `run` saved. They must not be read as logs,
 * which would mix the output of every run.
 */
static bool take_as_saved(struct inputs *inputs, const char *path)
{
    struct arena *arena = arena_of(inputs);
    if (inputs->named.count > 1 && is_kept_beside_traces(path))
        return true;
    bool is_copy = text_ends_with(path, SAVED_STDERR_SUFFIX);
    if (!is_copy && !text_ends_with(path, SAVED_RUN_SUFFIX))
        return false;
    const char *stem = arena_strndup(
        arena, path, strlen(path) - strlen(is_copy ? SAVED_STDERR_SUFFIX : SAVED_RUN_SUFFIX));
    if (is_copy) {
        const char *document = arena_printf(arena, "%s" SAVED_RUN_SUFFIX, stem);
        return table_find(&inputs->named, document, strlen(document));
    }
    remember_folder(inputs, dirname(arena_strdup(arena, path)));
    table_text_entry(arena, &inputs->named_runs, file_name(stem))->value = inputs;
    return true;
}

static void list_named_runs(struct inputs *inputs)
{
    struct arena *arena = arena_of(inputs);
    LIST_EACH (folder, &inputs->folders) {
        saved_run_list saved = host_list_saved_runs(arena, *folder);
        LIST_EACH (run, &saved)
            if (table_find(&inputs->named_runs, run->name, strlen(run->name)))
                *LIST_PUSH(arena, &inputs->saved_runs) = *run;
    }
}

static bool read_path(struct inputs *inputs, const char *path)
{
    if (text_equals(path, "-"))
        return read_stream(inputs, STDIN_FILENO, "standard input");
    struct stat status;
    if (stat(path, &status) != 0)
        return inputs->may_be_empty || refuse(path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return read_folder(inputs, path);
    if (!is_new(inputs, &status) || take_as_saved(inputs, path))
        return true;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return refuse(path, strerror(errno));
    bool read = read_stream(inputs, descriptor, path);
    close(descriptor);
    return read;
}

/* Where the shim would have written. */
static bool read_default_folder(struct inputs *inputs)
{
    struct arena *arena = arena_of(inputs);
    const char *folder = usual_trace_folder();
    if (holds_runs(folder))
        return read_folder(inputs, folder);
    const char *fallback = private_temporary_folder(arena);
    if (holds_runs(fallback)) {
        *LIST_PUSH(arena, &inputs->reader.facts->notes) = arena_printf(
            arena, "no traces in %s, so this is the newest run in %s", folder, fallback);
        return read_folder(inputs, fallback);
    }
    if (!inputs->may_be_empty)
        complain("no traces in %s. Make some with `cudnnwatch run -- COMMAND`, or name a trace "
                 "folder or the job's log",
                 folder);
    return inputs->may_be_empty;
}

static bool read_paths(struct inputs *inputs, char *const *paths, size_t count)
{
    text_list sorted = {0};
    size_t sources = 0;
    for (size_t i = 0; i < count; i++) {
        sources += is_trace_name(paths[i]) || holds_runs(paths[i]);
        *LIST_PUSH(arena_of(inputs), &sorted) = paths[i];
        table_text_entry(arena_of(inputs), &inputs->named, paths[i])->value = paths[i];
    }
    inputs->newest_only &= sources <= 1; /* one run may be spread over several folders */
    /* The choice is then among the traces, and nothing shows which run of a log goes with it. */
    if (sources && inputs->run_is_chosen)
        inputs->log_run = LOG_AS_ONE_RUN;
    sort_texts(&sorted);
    bool all_read = true;
    LIST_EACH (path, &sorted)
        all_read &= read_path(inputs, *path);
    if (inputs->named_runs.count)
        list_named_runs(inputs);
    return all_read;
}

bool read_inputs(struct inputs *inputs, char *const *paths, size_t count)
{
    bool read = count ? read_paths(inputs, paths, count) : read_default_folder(inputs);
    trace_reader_close(&inputs->reader);
    return read;
}
