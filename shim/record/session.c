#include "shim/record/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shim/base/settings.h"
#include "shim/bind/loader.h"
#include "shim/calls/invocation.h"
#include "shim/capture/context.h"
#include "shim/capture/driver_log.h"
#include "shim/capture/libraries.h"
#include "shim/capture/native_stack.h"
#include "shim/capture/process.h"
#include "shim/capture/python.h"
#include "shim/capture/survey.h"
#include "shim/record/choices.h"
#include "shim/record/collectives_record.h"
#include "shim/record/coverage.h"
#include "shim/record/distinct.h"
#include "shim/record/hint.h"
#include "shim/record/memory_tables.h"
#include "shim/record/tallies.h"
#include "shim/state/allocations.h"
#include "shim/state/captured_collectives.h"
#include "shim/state/captures.h"
#include "shim/state/contexts.h"
#include "shim/state/events.h"
#include "shim/state/handles.h"
#include "shim/state/launches.h"
#include "shim/state/pools.h"
#include "shim/state/tensors.h"
#include "shim/trace/json.h"

OFTEN_READ _Atomic bool session_started;
static bool ever_started, locked_for_fork;
static __thread bool has_turn_to_fork;

static void before_fork(void)
{
    has_turn_to_fork = loader_take_turn(TO_FORK);
    locked_for_fork = session_lock();
}

static void after_fork_in_parent(void)
{
    session_unlock(&locked_for_fork);
    loader_end_turn(has_turn_to_fork);
}

/* Most children never call CUDA, so the tables are cleared only when one does. */
static void after_fork_in_child(void)
{
    GUEST_SCOPE;
    session_note_forked_child();
    trace_abandon();
    live_abandon();
    thread_restart();
    loader_reset_turn();
    STORE(session_started, false);
    session_unlock(&locked_for_fork);
}

/* Other libraries' constructors run before the shim's, and may call CUDA. */
__attribute__((constructor)) AT_START static void arrive(void)
{
    OFTEN_READ static atomic_flag arrived; /* on a page that the loader has written already */
    if (!under_glibc() || atomic_flag_test_and_set(&arrived))
        return;
    GUEST_SCOPE;
    guest_arrive();
    __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

/* The tables are large and sparsely used, and one huge page would make 2 MiB of them resident. */
static void refuse_huge_pages(void)
{
    extern char __bss_start[] __attribute__((visibility("hidden")));
    extern char _end[] __attribute__((visibility("hidden")));
    static atomic_flag refused;
    uintptr_t start = (uintptr_t)__bss_start & -(uintptr_t)getpagesize();
    if (!atomic_flag_test_and_set(&refused))
        madvise((void *)start, (uintptr_t)_end - start, MADV_NOHUGEPAGE);
}

void session_prepare(void)
{
    arrive();
    refuse_huge_pages();
    native_stack_prepare();
    python_prepare();
}

static void finish(int status)
{
    if (!LOAD(session_started) || self.holds_lock || live->pid != getpid())
        return;
    GUEST_SCOPE;
    /* A job that reaches only the driver has not been asked about its GPUs yet. */
    if (LOAD(live->failures) && self.depth == 0)
        survey_devices();
    SESSION_LOCKED;
    libraries_record();
    coverage_examine_objects();
    coverage_record();
    tallies_record();
    memory_tables_at_exit();
    json_begin("exit");
    json_time("time", clock_ns(CLOCK_REALTIME));
    json_number("status", status & 0xff);
    json_number("work", (int64_t)threads_work());
    collectives_write();
    trace_append();
    live_remove_file();
    if ((status & 0xff) && trace_path() && !settings_run())
        hint_give(trace_path(), live->rank != UNKNOWN);
}

static void session_end(int status, void *unused)
{
    (void)unused;
    WITH_STACK(finish, status);
}

static void forget_parent(void)
{
    intern_reset();
    launches_reset();
    captures_reset();
    graphs_reset();
    events_reset();
    communicators_reset();
    captured_collectives_reset();
    collectives_record_reset();
    allocations_reset();
    handles_reset();
    pools_reset();
    contexts_reset();
    memory_lines_reset();
    tensors_reset();
    memory_tables_reset();
    coverage_reset();
    driver_log_reset();
    context_reset();
    survey_reset();
    libraries_reset();
    distinct_reset();
    tallies_reset();
    choices_reset();
    hint_reset();
}

static void create_trace(uint64_t time_ns)
{
    static struct utsname system;
    static char name[128];
    uname(&system);
    process_describe(system.nodename, time_ns, ever_started);
    snprintf(name, sizeof name, "%s.%d.%" PRIu64 ".jsonl", system.nodename, getpid(),
             time_ns / 1000);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    trace_create(name);
    if (trace_path() && strlen(trace_path()) < sizeof live->trace_path)
        memcpy(live->trace_path, trace_path(), strlen(trace_path()));
}

void session_start(void)
{
    if (ACQUIRE(session_started))
        return;
    SESSION_LOCKED;
    if (LOAD(session_started))
        return;
    if (ever_started)
        forget_parent();
    else
        on_exit(session_end, NULL);
    uint64_t time_ns = clock_ns(CLOCK_REALTIME);
    int live_error = live_open(time_ns);
    create_trace(time_ns);
    errno = live_error;
    if (live_error) /* after the trace, whose trouble matters more */
        guest_warn("`attach` will see less of this process: no live state in", LIVE_FOLDER);
    call_texts_intern();
    live_publish();
    libraries_record();
    coverage_examine_objects();
    coverage_record();
    ever_started = true;
    PUBLISH(session_started, true);
}
