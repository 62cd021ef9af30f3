#include "analyzer/facts/facts.h"

#include <string.h>

static bool same_launch(const struct launch *one, const struct launch *other)
{
    if (one->python.count != other->python.count || one->backward != other->backward ||
        (one->kernel != other->kernel && !text_equals(one->kernel, other->kernel)))
        return false;
    for (size_t i = 0; i < one->python.count; i++)
        if (one->python.items[i].line != other->python.items[i].line ||
            !text_equals(one->python.items[i].file, other->python.items[i].file))
            return false;
    return true;
}

void add_pending_launch(struct arena *arena, struct pending_launches *pending, struct launch launch)
{
    enum {
        MOST_DISTINCT = 400 /* so that they fit the file that they are saved in */
    };
    LIST_EACH (known, &pending->launches) {
        if (same_launch(known, &launch)) {
            known->count += launch.count;
            return;
        }
    }
    if (pending->launches.count < MOST_DISTINCT)
        *LIST_PUSH(arena, &pending->launches) = launch;
    else
        pending->overflowed = true;
}

struct shapes shapes_unknown(void)
{
    return (struct shapes){.convolution.groups = UNKNOWN,
                           .algorithm = UNKNOWN,
                           .engine = UNKNOWN,
                           .workspace_bytes = UNKNOWN};
}

struct memory_figure memory_figure_unknown(void)
{
    return (struct memory_figure){.free_bytes = UNKNOWN,
                                  .total_bytes = UNKNOWN,
                                  .process_bytes = UNKNOWN,
                                  .pool_kept_bytes = UNKNOWN,
                                  .pool_estimated_bytes = UNKNOWN,
                                  .managed_bytes = UNKNOWN,
                                  .age_ms = UNKNOWN};
}

void process_set_unknown(struct process *process)
{
    process->pid = process->ppid = process->start_ticks = process->pid_namespace = UNKNOWN;
    process->rank = process->local_rank = process->world_size = process->attempt = UNKNOWN;
    process->start_time = process->end_time = UNKNOWN;
    process->ending_code = process->work = process->live_work = UNKNOWN;
    process->driver_cuda_version = process->visible_devices = UNKNOWN;
}

struct process *facts_new_process(struct facts *facts, const char *source)
{
    struct process *process = arena_alloc(&facts->arena, sizeof *process);
    process->source = arena_strdup(&facts->arena, source);
    process_set_unknown(process);
    return process;
}

struct process *facts_add_process(struct facts *facts, const char *source)
{
    struct process *process = facts_new_process(facts, source);
    *LIST_PUSH(&facts->arena, &facts->processes) = process;
    return process;
}

struct failure *facts_add_failure(struct facts *facts, struct process *process)
{
    struct failure *failure = LIST_PUSH(&facts->arena, &process->failures);
    failure->id = failure->first_sequence = failure->sequence = (int64_t)process->failures.count;
    failure->count = 1;
    failure->first_time = failure->time = UNKNOWN;
    failure->code = failure->tid = failure->echo_of = failure->work = UNKNOWN;
    failure->device = failure->requested_device = failure->requested_bytes = UNKNOWN;
    failure->live_bytes = failure->peak_bytes = UNKNOWN;
    failure->shapes = shapes_unknown();
    failure->memory = memory_figure_unknown();
    return failure;
}

struct library *facts_add_library(struct facts *facts, struct process *process)
{
    struct library *library = LIST_PUSH(&facts->arena, &process->libraries);
    library->cuda_version = library->max_compute_capability = UNKNOWN;
    return library;
}

struct gpu *facts_add_gpu(struct facts *facts, struct gpu_snapshot *snapshot)
{
    struct gpu *gpu = LIST_PUSH(&facts->arena, &snapshot->gpus);
    gpu->index = gpu->compute_capability = gpu->uncorrected_ecc_errors = UNKNOWN;
    gpu->total_bytes = gpu->free_bytes = UNKNOWN;
    return gpu;
}

struct device *facts_device(struct facts *facts, struct process *process, int64_t ordinal)
{
    LIST_EACH (device, &process->devices)
        if (device->ordinal == ordinal)
            return device;
    struct device *added = LIST_PUSH(&facts->arena, &process->devices);
    added->ordinal = ordinal;
    added->compute_capability = added->total_bytes = UNKNOWN;
    added->at_start = memory_figure_unknown();
    return added;
}

struct host *facts_host(struct facts *facts, const char *name)
{
    LIST_EACH (host, &facts->hosts)
        if (name ? text_equals((*host)->name, name) : !(*host)->name)
            return *host;
    struct host *added = arena_alloc(&facts->arena, sizeof *added);
    added->name = arena_strdup(&facts->arena, name);
    added->driver_cuda_version = added->gpus_on_bus = UNKNOWN;
    added->limits = (struct host_limits)HOST_LIMITS_UNKNOWN;
    *LIST_PUSH(&facts->arena, &facts->hosts) = added;
    return added;
}

const char *process_setting(const struct process *process, const char *name)
{
    LIST_EACH (setting, &process->environment)
        if (text_equals(setting->name, name))
            return setting->value;
    return NULL;
}

const char *output_package(const struct job_output *output, const char *name)
{
    LIST_EACH (package, &output->packages)
        if (text_equals(package->name, name))
            return package->value;
    return NULL;
}

bool numbers_include(const number_list *numbers, int64_t wanted)
{
    LIST_EACH (number, numbers)
        if (*number == wanted)
            return true;
    return false;
}

bool command_exited_with_0(const struct command_ending *command)
{
    return command->ending == ENDING_EXIT && command->ending_code == 0;
}

bool command_failed(const struct command_ending *command)
{
    return !command_exited_with_0(command) || command->stall_seconds > 0;
}

const struct library *process_library(const struct process *process, enum library_kind kind)
{
    LIST_EACH (library, &process->libraries)
        if (library->type == kind)
            return library;
    return NULL;
}

bool libraries_share_folder(const struct library *one, const struct library *other)
{
    ptrdiff_t length = file_name(one->path) - one->path;
    return length == file_name(other->path) - other->path &&
           strncmp(one->path, other->path, (size_t)length) == 0;
}

bool failure_is(const struct failure *failure, enum role role)
{
    return failure && failure->roles & ROLE_BIT(role);
}

bool follows_finish(const struct job_output *output, int64_t line)
{
    return output->finish.quote && !output->finish.went_on && !output->serves &&
           output->finish.line < line;
}
