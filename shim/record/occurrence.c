#include "shim/record/occurrence.h"

#include <sys/prctl.h>

#include "shim/capture/libraries.h"
#include "shim/capture/modules.h"
#include "shim/capture/python.h"
#include "shim/capture/survey.h"
#include "shim/record/collectives_record.h"
#include "shim/record/coverage.h"
#include "shim/record/tallies.h"
#include "shim/state/kernels.h"
#include "shim/state/launches.h"
#include "shim/trace/json.h"

/* Later failures of a dead context would only list the same launches again. */
enum {
    FAILURES_WITH_LAUNCHES = 3,
    CAPTURED_OF_A_FAILURE = 2048, /* kernels of replayed graphs */
    TALLIES_EVERY_NS = 100 * 1000 * 1000
};

int occurrence_sticky_status(const struct occurrence *occurrence)
{
    int status = status_sticky_in_driver(occurrence->family, occurrence->code);
    for (size_t i = 0; !status && i < occurrence->inner_count; i++)
        status = status_sticky_in_driver(occurrence->inner[i].family, occurrence->inner[i].code);
    return status;
}

bool occurrence_outlasts_work(const struct occurrence *occurrence)
{
    return occurrence->call->id == CALL_ncclCommGetAsyncError;
}

static void write_call(const struct occurrence *occurrence)
{
    static const char apis[][8] = {
        [LIBRARY_CUDNN] = "cudnn",     [LIBRARY_CUBLAS] = "cublas", [LIBRARY_CUBLASLT] = "cublas",
        [LIBRARY_RUNTIME] = "runtime", [LIBRARY_DRIVER] = "driver", [LIBRARY_NCCL] = "nccl",
    };
    const struct call_row *row = &call_rows[occurrence->call->id];
    char thread[17] = "";
    prctl(PR_GET_NAME, thread);
    if (occurrence->by_allocator) {
        json_text("call", ALLOCATOR_CALL);
        json_text("status", ALLOCATOR_STATUS);
        json_text("api", "pytorch");
    } else {
        json_text("call", row->name);
        write_status(occurrence->family, occurrence->code);
        json_text("api", apis[row->library]);
        json_flag("per_thread_stream", row->per_thread);
        json_flag("missing", occurrence->call->binding->missing);
    }
    json_flag("call_succeeded", occurrence->call_succeeded);
    json_known("echo_of", occurrence->echo_of ? occurrence->echo_of : UNKNOWN);
    json_text("reason", occurrence->reason);
    json_number("sequence", (int64_t)occurrence->sequence);
    json_time("time", occurrence->time_ns);
    json_number("tid", self.tid);
    json_text("thread", thread);
    json_number("work", (int64_t)threads_work());
}

static void write_kernel(const struct occurrence *occurrence)
{
    static char name[2000];
    const struct argument *kernel = argument_with(occurrence->arguments, ARGUMENT_KERNEL);
    if (!kernel)
        return;
    kernel_copy_name((const void *)kernel->value, name, sizeof name);
    json_text("kernel", name);
    /* nvcc's own launch code passes a handle, and sits in the same library as its kernel. */
    const struct module *module = module_at(kernel->value);
    if (!module && starts_with(call_rows[occurrence->call->id].name, "__cuda"))
        module = module_at((uintptr_t)occurrence->call->caller);
    json_text("kernel_module", module ? module->path : NULL);
}

static void write_inner(const struct occurrence *occurrence)
{
    if (!occurrence->inner_count)
        return;
    json_open_list("inner");
    for (size_t i = 0; i < occurrence->inner_count; i++) {
        const struct inner_failure *inner = &occurrence->inner[i];
        json_open_object(NULL);
        json_text("call", call_rows[inner->call].name);
        write_status(inner->family, inner->code);
        json_number("count", inner->count);
        json_known("requested_bytes", inner->requested_bytes);
        json_close_object();
    }
    json_close_list();
}

static void write_context(const struct context_view *view)
{
    static const char states[][8] = {
        [CONTEXT_NONE] = "none", [CONTEXT_ALIVE] = "alive", [CONTEXT_DEAD] = "dead"};
    json_known("device", view->device);
    survey_write_capability(view->device);
    json_text("context", states[view->state]);
    if (view->pending) {
        json_open_object("pending");
        write_status(STATUS_DRIVER, view->pending);
        json_close_object();
    }
    context_write_memory(view);
    struct live_device *device = live_device(self.device);
    if (device && LOAD(device->peak_bytes)) {
        json_open_object("allocations");
        json_number("live_bytes", LOAD(device->live_bytes));
        json_number("peak_bytes", LOAD(device->peak_bytes));
        json_number("count", LOAD(device->allocations));
        json_close_object();
    }
}

static void begin_record(const char *type, const struct occurrence *occurrence,
                         const struct distinct_failure *distinct)
{
    json_begin(type);
    json_number("id", distinct->id);
    if (distinct->count > 1)
        json_number("count", distinct->count);
    json_flag("merged", distinct->match != EXACT);
    write_call(occurrence);
    arguments_write(occurrence->arguments);
    write_kernel(occurrence);
    write_inner(occurrence);
    write_context(&occurrence->context);
}

/* With CUDA_LAUNCH_BLOCKING=1, a replay returns the error of one of its own kernels. */
static void add_failed_replay(struct open_launches *open, const struct occurrence *occurrence)
{
    const struct argument *graph = argument_with(occurrence->arguments, ARGUMENT_GRAPH);
    if (!graph || open->distinct == COUNT_OF(open->items))
        return;
    open->count++;
    open->items[open->distinct++] =
        (struct open_launch){.kernel = call_texts[occurrence->call->id],
                             .python = occurrence->call->slot->python,
                             .count = 1,
                             .tid = self.tid,
                             .graph = executable_contents((const void *)graph->value),
                             .returned_error = true};
}

/* Those that may have caused it, or NULL where they are beside the point. */
static const struct open_launches *suspect_launches(const struct occurrence *occurrence)
{
    static struct open_launches open;
    static int listed[2], listed_pid;
    if (listed_pid != live->pid) {
        listed_pid = live->pid;
        listed[0] = listed[1] = 0;
    }
    bool sticky = occurrence->context.pending || occurrence_sticky_status(occurrence);
    bool context_unsure = occurrence->context.state == CONTEXT_UNKNOWN &&
                          occurrence->call->kind != KIND_ALLOCATE &&
                          occurrence->call->kind != KIND_QUICK && !occurrence->call_succeeded;
    if ((!sticky && !context_unsure) || listed[sticky] == FAILURES_WITH_LAUNCHES)
        return NULL;
    launches_still_open(occurrence->context.device, &open);
    if (sticky)
        add_failed_replay(&open, occurrence);
    listed[sticky] += open.distinct > 0;
    return &open;
}

/* Ends the record that is open with the graph's size, and adds one for each of its kernels. */
static void append_with_graph(graph_contents contents, int failure, size_t *room)
{
    struct graph_kernels kernels = contents_kernels(contents);
    if (kernels.count > *room)
        kernels.count = 0;
    *room -= kernels.count;
    if (kernels.count)
        json_number("graph_kernels", (int64_t)kernels.count);
    trace_append();
    for (const struct graph_kernel *item = kernels.items; item < kernels.items + kernels.count;
         item++) {
        json_begin("captured");
        json_number("failure", failure);
        json_text("kernel", intern_at(item->kernel));
        json_number("count", (int64_t)item->count);
        json_known("limit", item->limit ? item->limit : UNKNOWN);
        python_write_position(item->python);
        trace_append();
    }
}

static void record_launches(const struct open_launches *open, int failure)
{
    size_t room = CAPTURED_OF_A_FAILURE;
    for (const struct open_launch *launch = open->items; launch < open->items + open->distinct;
         launch++) {
        json_begin("launch");
        json_number("failure", failure);
        json_text("kernel", intern_at(launch->kernel));
        json_number("count", launch->count);
        json_known("stream", launch->returned_error ? UNKNOWN : (int64_t)launch->stream);
        json_flag("returned_error", launch->returned_error);
        json_number("tid", launch->tid);
        json_known("limit", launch->limit ? launch->limit : UNKNOWN);
        python_write_position(launch->python);
        append_with_graph(launch->graph, failure, &room);
    }
}

static void record_first(const struct occurrence *occurrence,
                         const struct distinct_failure *distinct)
{
    libraries_record();
    const struct open_launches *open = suspect_launches(occurrence);
    begin_record("failure", occurrence, distinct);
    if (open) {
        json_open_object("unsynchronised");
        json_number("count", (int64_t)open->count);
        json_boolean("overflowed", open->overflowed);
        json_close_object();
    }
    json_text("driver_log", occurrence->driver_log);
    python_write_stack();
    native_stack_write(&occurrence->stack);
    trace_append();
    if (open)
        record_launches(open, distinct->id);
    collectives_record(occurrence->sequence, occurrence_outlasts_work(occurrence));
}

static void record_repeat(const struct occurrence *occurrence, struct distinct_failure *distinct)
{
    begin_record("repeat", occurrence, distinct);
    if (distinct->match != EXACT) {
        python_write_brief_stack();
        native_stack_write(&occurrence->stack);
    }
    trace_rewrite(&distinct->repeat);
}

void occurrence_record(const struct occurrence *occurrence, struct distinct_failure *distinct)
{
    static uint64_t tallied_ns;
    bool thorough = distinct->count == 1 || occurrence->time_ns - tallied_ns >= TALLIES_EVERY_NS;
    /* First, so that a process that is killed leaves no failure without its gaps. */
    if (thorough)
        coverage_examine_objects();
    coverage_record();
    if (distinct->count == 1)
        record_first(occurrence, distinct);
    else
        record_repeat(occurrence, distinct);
    if (thorough) {
        tallies_record();
        tallied_ns = occurrence->time_ns;
    }
}
