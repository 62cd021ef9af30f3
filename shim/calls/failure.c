#include "shim/calls/failure.h"

#include "shim/base/guest.h"
#include "shim/base/stack.h"
#include "shim/calls/reason.h"
#include "shim/capture/driver_log.h"
#include "shim/capture/libraries.h"
#include "shim/capture/modules.h"
#include "shim/capture/python.h"
#include "shim/capture/survey.h"
#include "shim/record/hint.h"
#include "shim/record/memory_tables.h"
#include "shim/record/occurrence.h"
#include "shim/record/tallies.h"
#include "shim/trace/lock.h"

enum {
    DRIVER_LOG_BYTES = 2000,
    MOST_ARGUMENTS = 20
};

/* A request that its caller expects to be refused on some machines, and goes on without. */
static bool is_trial(const struct invocation *call, int code, const struct argument *arguments)
{
    /* A stub has no function to give, and a static runtime gets no further than this. */
    if (call->id == CALL_cuGetProcAddress || call->id == CALL_cuGetProcAddress_v2)
        return code != CUDA_ERROR_STUB_LIBRARY;
    if (call->kind == KIND_LOOKUP && !call->driver)
        return code == cudaErrorInvalidValue || code == cudaErrorSymbolNotFound;
    /* NCCL asks for fabric memory first, and then for plain memory. */
    if (call->id == CALL_cuMemCreate &&
        (code == CUDA_ERROR_NOT_PERMITTED || code == CUDA_ERROR_NOT_SUPPORTED)) {
        const struct allocation_properties *properties =
            (const void *)argument_with(arguments, ARGUMENT_PROPERTIES)->value;
        return properties && properties->handle_types & CU_MEM_HANDLE_TYPE_FABRIC;
    }
    /* llama.cpp and others try to update an executable graph, and else make a new one. */
    return code == cudaErrorGraphExecUpdateFailure && call->kind == KIND_OTHER;
}

/* cuBLASLt and others look for the driver as they load, also in a process that never uses CUDA. */
static bool is_probe_at_load(const struct invocation *call)
{
    return call->driver && call->kind == KIND_LOOKUP && !self.slot && native_stack_within_loader();
}

/* When the list is full, the newest replaces the last entry: it is the one that ended the call. */
static void note_inner(enum call call, enum status_family family, int code, int64_t bytes)
{
    struct inner_failure *inner = self.inner, *end = self.inner + self.inner_count;
    while (inner < end && (inner->call != call || inner->code != code))
        inner++;
    if (inner == self.inner + INNER_FAILURES) {
        inner--;
        tally_routine(inner->call, inner->family, inner->code, true, inner->count);
        inner->count = 0;
    } else if (inner == end) {
        self.inner_count++;
        inner->count = 0;
    }
    *inner = (struct inner_failure){call, family, code, inner->count + 1, bytes};
}

void call_absorb_inner_failures(void)
{
    for (size_t i = 0; i < self.inner_count; i++)
        tally_routine(self.inner[i].call, self.inner[i].family, self.inner[i].code, true,
                      self.inner[i].count);
    self.inner_count = 0;
}

/*
 * NCCL tries things that fail on healthy machines, and its status says whether CUDA ended the call.
 * As it starts, it asks about kernels that were not built for this GPU.
 */
static void absorb_nccls_trials(const struct invocation *call, int code)
{
    size_t kept = 0;
    for (size_t i = 0; i < self.inner_count; i++) {
        struct inner_failure inner = self.inner[i];
        bool tried_kernel = call->kind == KIND_INIT && inner.code == CUDA_ERROR_NO_BINARY_FOR_GPU;
        if ((code == ncclUnhandledCudaError && !tried_kernel) ||
            status_is_sticky(inner.family, inner.code))
            self.inner[kept++] = inner;
        else
            tally_routine(inner.call, inner.family, inner.code, true, inner.count);
    }
    self.inner_count = kept;
}

static void show_in_live_state(const struct occurrence *occurrence)
{
    STORE(live->failed_call, call_texts[occurrence->call->id]);
    STORE(live->failed_status, intern_text(status_name(occurrence->family, occurrence->code)));
    atomic_fetch_add(&live->failures, 1);
}

static struct failure_key key_of(const struct occurrence *occurrence)
{
    uint64_t detail;
    if (occurrence->call_succeeded) {
        /* Every layer's search refuses some algorithm, and no one wants each layer listed. */
        detail = argument_with(occurrence->arguments, ARGUMENT_ALGO)->value;
    } else {
        detail = hash_mix(arguments_hash(occurrence->arguments), python_stack_hash());
        detail =
            hash_bytes(detail, occurrence->stack.frames, occurrence->stack.depth * sizeof(void *));
    }
    for (size_t i = 0; i < occurrence->inner_count; i++)
        detail = hash_mix(hash_mix(detail, occurrence->inner[i].call), occurrence->inner[i].code);
    detail = hash_mix(hash_mix(detail, occurrence->context.device), occurrence->echo_of);
    return (struct failure_key){occurrence->call->id, occurrence->code, occurrence->context.pending,
                                occurrence->call_succeeded, detail};
}

/* Needs the session's lock. Gives the failure's id. */
static int count_and_record(struct occurrence *occurrence, struct distinct_failure *distinct)
{
    occurrence->sequence = distinct_count(distinct);
    if (occurrence_outlasts_work(occurrence))
        progress_suspend(occurrence->sequence);
    else
        progress_expect(occurrence->context.device, occurrence->sequence);
    occurrence_record(occurrence, distinct);
    memory_tables_at_failure(occurrence, distinct);
    return distinct->id;
}

/* 0 if it is a new one. */
static int record_if_repeat(struct occurrence *occurrence)
{
    SESSION_LOCKED;
    native_stack_take(&occurrence->stack, occurrence->call->caller);
    struct failure_key key = key_of(occurrence);
    struct distinct_failure *distinct = distinct_find(&key);
    return distinct ? count_and_record(occurrence, distinct) : 0;
}

static int record_new(struct occurrence *occurrence, const struct driver *driver,
                      bool may_use_loader)
{
    if (may_use_loader) {
        survey_devices();
        native_stack_name(&occurrence->stack);
    }
    if (driver && !occurrence->context.just_asked)
        occurrence->context = context_ask(driver, true, 0);
    SESSION_LOCKED;
    struct failure_key key = key_of(occurrence);
    return count_and_record(occurrence, distinct_add(&key));
}

static bool is_called_by_nvidia(const struct invocation *call)
{
    SESSION_LOCKED;
    if (!module_at((uintptr_t)call->caller))
        modules_refresh();
    const struct module *caller = module_at((uintptr_t)call->caller);
    return !caller || library_file_has(caller->path, LIBRARY_IS_NVIDIAS);
}

/*
 * NULL if the driver may not be asked. NVIDIA's libraries call it under locks of their own, so a
 * driver wrapper asks only where the job's own code was refused memory, and never uses the loader.
 */
static const struct driver *driver_to_ask(const struct occurrence *occurrence)
{
    if (!occurrence->call->driver)
        return driver_functions();
    bool refused_memory =
        occurrence->call->kind == KIND_ALLOCATE && occurrence->code == CUDA_ERROR_OUT_OF_MEMORY;
    return refused_memory && !is_called_by_nvidia(occurrence->call) ? driver_functions_if_found()
                                                                    : NULL;
}

static void read_log_once(struct occurrence *occurrence, const struct driver *driver,
                          char log[DRIVER_LOG_BYTES])
{
    if (!driver || occurrence->driver_log)
        return;
    driver_log_read(driver, log, DRIVER_LOG_BYTES);
    occurrence->driver_log = log;
}

static int record(struct occurrence *occurrence)
{
    struct binding *binding = occurrence->call->binding;
    bool may_use_loader = !occurrence->call->driver;
    occurrence->time_ns = clock_ns(CLOCK_REALTIME);
    show_in_live_state(occurrence);
    const struct driver *driver = driver_to_ask(occurrence);
    /* The log is read before any question that may be refused. A quick repeat needs neither. */
    char log[DRIVER_LOG_BYTES];
    if (!context_answer_serves())
        read_log_once(occurrence, driver, log);
    if (!LOAD(binding->used))
        libraries_note_use(binding, false, may_use_loader);
    occurrence->context = context_ask(driver, false, occurrence_sticky_status(occurrence));
    int id = record_if_repeat(occurrence);
    if (!id) {
        read_log_once(occurrence, driver, log);
        id = record_new(occurrence, driver, may_use_loader);
    } else if (may_use_loader) {
        native_stack_speed_up(); /* only repeats need the speed, and most jobs never load it */
    }
    if (driver)
        driver_log_skip(driver);
    occurrence->driver_log = NULL;
    return id;
}

static void record_outermost(const struct invocation *call, enum status_family family, int code,
                             const struct argument *arguments)
{
    GUEST_SCOPE;
    if (is_probe_at_load(call))
        return;
    if (!self.slot)
        thread_begin();
    if (family == STATUS_NCCL)
        absorb_nccls_trials(call, code);
    struct occurrence occurrence = {.call = call,
                                    .arguments = arguments,
                                    .family = family,
                                    .code = code,
                                    .inner_count = self.inner_count};
    memcpy(occurrence.inner, self.inner, sizeof self.inner);
    char warning[NCCL_WARNING_BYTES];
    occurrence.reason = family == STATUS_NCCL ? reason_of_nccl(call->binding, code, warning)
                                              : reason_take(call->binding);
    bool reads_last_error =
        call->id == CALL_cudaGetLastError || call->id == CALL_cudaPeekAtLastError;
    if (reads_last_error && code == self.last_runtime_code)
        occurrence.echo_of = self.last_runtime_failure;

    int id = record(&occurrence);
    if (!occurrence.echo_of)
        hint_note_failure(call->id, family, code);

    self.inner_count = 0;
    if (call->id == CALL_cudaGetLastError && !status_is_sticky(family, code)) {
        self.last_runtime_code = 0;
    } else if (call_rows[call->id].library == LIBRARY_RUNTIME && !occurrence.echo_of) {
        self.last_runtime_failure = id;
        self.last_runtime_code = code;
    }
}

void call_failed(struct invocation call, int code, const struct argument *arguments)
{
    enum status_family family = soname_status_family(call.binding->soname);
    if (status_is_routine(family, code) || is_trial(&call, code, arguments)) {
        if (call.outermost) {
            tally_routine(call.id, family, code, false, 1);
            call_absorb_inner_failures();
        }
    } else if (!call.outermost) {
        PUBLISH(call.binding->used, true);
        note_inner(call.id, family, code, arguments_requested_bytes(arguments));
    } else {
        WITH_STACK(record_outermost, &call, family, code, arguments);
    }
}

/* It is counted with cudaMalloc's failures, under a number that none of those has. */
void allocator_failed(int device, int64_t bytes, const void *caller)
{
    struct invocation call = {
        .id = CALL_cudaMalloc, .kind = KIND_ALLOCATE, .caller = caller, .outermost = true};
    struct occurrence occurrence = {.call = &call,
                                    .arguments =
                                        (const struct argument[]){{ARGUMENT_BYTES, "", bytes}, {0}},
                                    .code = UNKNOWN,
                                    .by_allocator = true,
                                    .time_ns = clock_ns(CLOCK_REALTIME)};
    STORE(live->failed_call, intern_text(ALLOCATOR_CALL));
    STORE(live->failed_status, intern_text(ALLOCATOR_STATUS));
    atomic_fetch_add(&live->failures, 1);
    /* PyTorch has just asked for the free memory of that device, which is the current one. */
    int selected = self.device;
    self.device = device;
    occurrence.context = context_last_known();
    occurrence.context.device = device;
    if (!record_if_repeat(&occurrence))
        record_new(&occurrence, NULL, true);
    self.device = selected;
    hint_note_failure(call.id, STATUS_RUNTIME, occurrence.code);
}

static void record_search_results(const struct invocation *call, const struct argument *arguments,
                                  int count, const struct algorithm_result *results)
{
    GUEST_SCOPE;
    call_absorb_inner_failures();
    struct argument with_algorithm[MOST_ARGUMENTS] = {{.role = ARGUMENT_ALGO}};
    for (size_t i = 0; arguments[i].role != ARGUMENT_END && i + 2 < MOST_ARGUMENTS; i++)
        with_algorithm[i + 1] = arguments[i];
    for (int i = 0; i < count; i++) {
        if (results[i].status == 0)
            continue;
        with_algorithm[0].value = results[i].algorithm;
        struct occurrence occurrence = {.call = call,
                                        .arguments = with_algorithm,
                                        .family = soname_status_family(call->binding->soname),
                                        .code = results[i].status,
                                        .call_succeeded = true};
        record(&occurrence);
    }
    self.inner_count = 0;
}

void search_note_results(struct invocation call, const struct argument *arguments, const int *count,
                         const struct algorithm_result *results)
{
    if (call.outermost && count && results)
        WITH_STACK(record_search_results, &call, arguments, *count, results);
}
