/* Reads the shim's live state (common/live.h), without touching the process that writes it. */
#pragma once

#include <sys/types.h>

#include "analyzer/facts/facts.h"
#include "common/live.h"

/* Times are seconds on this host's CLOCK_MONOTONIC, or UNKNOWN. */

/* A thread's call in flight, or else its last. */
struct live_call {
    int64_t tid; /* in the job's PID namespace */
    bool in_flight;
    enum live_call_kind kind;
    const char *name, *inner_name, *kernel, *shapes; /* `name` is NULL if it never held still */
    python_stack python;
    double entered;
    uint64_t calls, work; /* `work` is launches, copies and synchronisations */
};

struct live_counters {
    uint64_t calls, launches, copies, syncs;
};

struct live_kernel {
    const char *name;
    python_stack python;
    /*
     * No once its stream has been synchronised. Unknown once another stream that runs kernels has
     * been: that one may have waited for it through an event, as PyTorch's does for NCCL's.
     */
    enum answer pending;
};

struct live_memory {
    int64_t device, live_bytes, peak_bytes, free_bytes, total_bytes;
    double figure_time; /* of the last two */
};

struct live_view {
    int64_t pid, rank, start_ticks, pid_namespace;
    const char *trace_path;
    double time;              /* when it was read */
    double started;           /* the first CUDA call */
    double last_progress;     /* the latest launch, copy or synchronisation that succeeded */
    double last_activity;     /* the latest of any time that it holds */
    double unlisted_progress; /* the same, of threads that are not among `calls` */
    bool detail_lost;         /* shared memory had no room for some threads, kernels or lines */
    struct live_counters counters;
    LIST(struct live_call) calls;
    LIST(struct live_kernel) kernels; /* the last ones launched, newest first */
    LIST(struct live_memory) memory;
    uint64_t failures;
    const char *failed_call, *failed_status;
};

/* Checks a private copy and decodes it. Gives NULL, or what is wrong with it. */
const char *live_parse(struct arena *arena, const struct live_state *state, double now,
                       struct live_view *view);

/* The same for an open file, which may be written meanwhile. */
const char *live_read(struct arena *arena, int file, struct live_view *view);

/* Opens a regular file and nothing else, following no link. -1 with errno set otherwise. */
int live_open(int folder, const char *name);

struct live_owner {
    int64_t pid; /* in its own PID namespace */
    int64_t start_ticks, pid_namespace;
    uid_t uid;
};

/* The file of a running process, also in a container; else -1. `folder` is its /proc/PID. */
int live_open_for_process(int folder, const struct live_owner *owner);

/* Whether the process that made this file still has it mapped. */
bool live_is_held(int file);
