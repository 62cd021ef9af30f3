#include "analyzer/views/detail_rows.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/views/describe.h"

/* An installed file is named from its package on, and a notebook's cell with its function. */
const char *describe_line(struct arena *arena, const struct process *process,
                          const struct python_frame *frame, const struct source_line *source)
{
    struct text_builder line = {0};
    struct python_frame shown = *frame;
    const char *installed = shown.file ? strstr(shown.file, "-packages/") : NULL;
    if (installed)
        shown.file = installed + strlen("-packages/");
    if (source && source->notebook)
        text_add(arena, &line, "", "%s, cell %d, line %d", source->notebook, source->cell,
                 frame->line);
    else
        text_add(arena, &line, "", "%s", describe_position(arena, process, &shown));
    if (is_notebook_cell(frame->file) && frame->function && frame->function[0] != '<')
        text_add(arena, &line, " ", "in %s", frame->function);
    if (source && source->text)
        text_add(arena, &line, "  ", "%s%s", source->text,
                 source->edited ? "  [file changed since the run]" : "");
    return line.text;
}

const char *call_with_request(struct arena *arena, const struct failure *failure)
{
    struct text_builder line = {0};
    text_add(arena, &line, "", "%s", describe_call(arena, failure));
    if (failure->requested_bytes != UNKNOWN)
        text_add(arena, &line, ", ", "asking for %s%s",
                 text_of_bytes(arena, failure->requested_bytes),
                 failure->host_memory ? " of pinned host memory" : "");
    if (failure->requested_device != UNKNOWN)
        text_add(arena, &line, ", ", "asking for device %" PRId64, failure->requested_device);
    if (failure->missing)
        text_add(arena, &line, " ", "(the library has no such function)");
    return line.text;
}

const char *whereabouts(struct arena *arena, const struct process *process,
                        const struct failure *failure)
{
    struct text_builder place = {0};
    if (failure && failure->python_from_waiter)
        text_add(arena, &place, ", ", "autograd thread");
    if (failure && failure->node)
        text_add(arena, &place, ", ", "in %s", failure->node);
    if (process->host)
        text_add(arena, &place, ", ", "%s", process->host);
    if (process->rank != UNKNOWN)
        text_add(arena, &place, ", ", "rank %" PRId64, process->rank);
    else if (process->traced && process->pid != UNKNOWN)
        text_add(arena, &place, ", ", "pid %" PRId64, process->pid);
    return place.text;
}

struct text_builder launch_position(struct arena *arena, const struct process *process,
                                    const struct launch *launch)
{
    struct user_place place = user_place(&launch->python);
    struct text_builder line = {0};
    if (place.line)
        text_add(arena, &line, "", "%s", describe_line(arena, process, place.line, NULL));
    if (place.library)
        text_add(arena, &line, " > ", "%s:%d", file_name(place.library->file), place.library->line);
    return line;
}

const char *describe_gpu(struct arena *arena, const struct process *process,
                         const struct failure *failure)
{
    const struct device *device = device_of_failure(process, failure);
    const char *words = device ? describe_device(arena, device) : NULL;
    if (!words)
        return NULL;
    return arena_printf(arena, "device %" PRId64 ": %s%s%s", device->ordinal, words,
                        device->pci_bus_id ? ", at " : "",
                        device->pci_bus_id ? device->pci_bus_id : "");
}

/* For --verbose: with the kernel's whole name. */
static const char *describe_launch(struct arena *arena, const struct process *process,
                                   const struct launch *launch)
{
    struct text_builder line = launch_position(arena, process, launch);
    text_add(arena, &line, "  ", "%s",
             text_demangled(arena, launch->kernel) ?: describe_kernel(arena, NULL));
    if (launch->backward)
        text_add(arena, &line, " ", "(in %s)", launch->node ? launch->node : "backward");
    if (launch->count > 1)
        text_add(arena, &line, " ", "(%" PRId64 " times)", launch->count);
    return line.text;
}

row_list failure_rows(struct arena *arena, const struct judged_failure *judged)
{
    const struct failure *failure = judged->failure;
    const struct process *process = judged->process;
    row_list rows = {0};
    add_row(arena, &rows, ROW_CALL, call_with_request(arena, failure));
    if (failure->call_succeeded)
        add_row(arena, &rows, ROW_CALL, "one algorithm in a search that succeeded");
    if (failure->merged)
        add_row(arena, &rows, ROW_CALL, "the latest of several different failures of this call");
    add_row(arena, &rows, ROW_CAUSE,
            judged->cause == CAUSE_NONE ? NULL : cause_name(judged->cause));
    add_row(arena, &rows, ROW_REASON, failure->reason);
    LIST_EACH (line, &failure->driver_log)
        add_row(arena, &rows, ROW_DRIVER, *line);
    struct text_builder when = {0};
    if (failure->time >= 0)
        text_add(arena, &when, "", "%s", describe_time(arena, failure->time));
    if (whereabouts(arena, process, failure))
        text_add(arena, &when, ", ", "%s", whereabouts(arena, process, failure));
    if (failure->tid != UNKNOWN)
        text_add(arena, &when, ", ", "thread %" PRId64 " %s", failure->tid,
                 failure->thread ? failure->thread : "");
    add_row(arena, &rows, ROW_LATEST, when.text);
    LIST_EACH (inner, &failure->inner) {
        struct failure as_failure = {.call = inner->call,
                                     .status = inner->status,
                                     .requested_bytes = inner->requested_bytes,
                                     .requested_device = UNKNOWN};
        add_row(arena, &rows, ROW_INSIDE, call_with_request(arena, &as_failure));
    }
    add_row(arena, &rows, ROW_PENDING, failure->pending);
    add_row(arena, &rows, ROW_KERNEL, text_demangled(arena, failure->kernel));
    add_row(arena, &rows, ROW_SHAPES, describe_shapes(arena, failure, true));
    add_row(arena, &rows, ROW_GPU, describe_gpu(arena, process, failure));
    add_row(arena, &rows, ROW_MEMORY, describe_free_memory(arena, &failure->memory));
    if (failure->live_bytes != UNKNOWN && failure->peak_bytes != UNKNOWN)
        add_row(arena, &rows, ROW_MEMORY,
                arena_printf(arena, "this process holds %s, and held %s at most",
                             text_of_bytes(arena, failure->live_bytes),
                             text_of_bytes(arena, failure->peak_bytes)));
    if (failure->launches_overflowed)
        add_row(arena, &rows, ROW_LAUNCHED, "earlier launches, which were not kept");
    LIST_EACH (launch, &failure->launches)
        add_row(arena, &rows, ROW_LAUNCHED, describe_launch(arena, process, launch));
    return rows;
}

row_list process_rows(struct arena *arena, const struct process *process)
{
    row_list rows = {0};
    add_row(arena, &rows, process->traced ? ROW_TRACE : ROW_LOG, process->source);
    LIST_EACH (device, &process->devices)
        add_row(arena, &rows, ROW_GPU,
                describe_gpu(arena, process, &(struct failure){.device = device->ordinal}));
    LIST_EACH (library, &process->libraries) {
        struct text_builder line = {0};
        const char *parts[] = {library->kind, library->version, library->path,
                               library->seen == ANSWER_NO ? "(no call into it was seen)" : NULL};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (parts[i])
                text_add(arena, &line, " ", "%s", parts[i]);
        add_row(arena, &rows, ROW_LIBRARY, line.text);
    }
    LIST_EACH (setting, &process->environment)
        add_row(arena, &rows, ROW_SETTING,
                arena_printf(arena, "%s=%s", setting->name, setting->value));
    LIST_EACH (routine, &process->routine)
        add_row(arena, &rows, ROW_ROUTINE,
                arena_printf(arena, "%s: %s (%" PRId64 " in all%s)", routine->call, routine->status,
                             routine->count,
                             routine->inner ? ", inside calls that succeeded" : ""));
    return rows;
}
