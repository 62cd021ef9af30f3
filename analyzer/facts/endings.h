/* What logs and hosts say of how processes ended. Numbers that are not known are UNKNOWN. */
#pragma once

#include "analyzer/facts/stacks.h"
#include "analyzer/knowledge/host_errors.h"
#include "analyzer/knowledge/symptoms.h"

enum logged_ending_kind {
    /* Of one process. */
    LOGGED_EXCEPTION,
    LOGGED_PEER_LOST,     /* outside any exception, as a watchdog reports a time-out */
    LOGGED_CRASH,         /* its own signal handler's words */
    LOGGED_ABORT_MESSAGE, /* of a C++ exception that nothing caught */
    LOGGED_STATUS,        /* a launcher's or a shell's report of its exit status or signal */
    LOGGED_STOP,          /* its launcher set about ending it */
    LOGGED_WORKER_DEATH,  /* of a data loader's worker; `rank` is that of its parent */
    LOGGED_OOM_KILL,

    /* Of the whole job. A later kind here says more than an earlier one. */
    LOGGED_STEP_CANCEL, /* Slurm does this too when one task fails */
    LOGGED_SIGNAL,      /* the launcher itself was sent one */
    LOGGED_CANCEL,
    LOGGED_PREEMPTION,
    LOGGED_NODE_FAILURE,
    LOGGED_TIME_LIMIT,
};

/* Where a traceback starts, which shows whether its exception can have ended the process. */
enum traceback_start {
    STARTS_ANYWHERE, /* in a function that may have caught it, or there is no traceback */
    STARTS_AT_TOP,
    STARTS_ASIDE, /* in another thread, or in a finaliser */
};

struct logged_ending {
    enum logged_ending_kind kind;
    const char *source; /* the log; lines are in order only within one */
    int64_t line, rank, local_rank, pid;
    int64_t signal, status;
    const char *quote;
    const char *earlier_quote; /* of the exception that this one was raised from, or NULL */
    python_stack python;
    enum host_error error;
    enum traceback_start start;
    bool of_gpu;       /* the exception is a GPU failure's */
    bool first_seen;   /* its launcher names it as the first to fail */
    bool in_worker;    /* the stack is a data loader's worker's */
    bool in_loader;    /* it passes through a data loader's next() */
    bool other_thread; /* a thread with no Python crashed, and the stack is the main thread's */
    bool went_on;      /* steps are seen to complete after it */
    bool went_far;     /* more of them than can have waited in a buffer */

    /* Classified. */
    enum symptom reads_like; /* harmless, unless it is of the GPU's side in unknown words */
    struct peer_wait wait;
    bool at_teardown; /* a peer went away after the job had said that its work was done */
};

/* From the kernel's log. */
struct oom_kill {
    int64_t pid, resident_bytes; /* the PID is the host's, even for a process in a container */
    double time;
    bool by_cgroup; /* the line says that it was for a cgroup's limit */
    const char *name;
};

struct free_space {
    const char *path;
    bool shared_memory;
    int64_t free_bytes, total_bytes, free_files;
};

/* The limits that a job on one host can run into. */
struct host_limits {
    LIST(struct oom_kill) oom_kills;
    int64_t cgroup_oom_kills, host_oom_kills; /* while `run`'s command ran */
    int64_t cgroup_limit_bytes, memory_bytes;
    LIST(struct free_space) free_space; /* when the command had ended */
    double deadline;                    /* when the scheduler's time limit was due */
};

#define HOST_LIMITS_UNKNOWN                                                                        \
    {                                                                                              \
        .cgroup_oom_kills = UNKNOWN, .host_oom_kills = UNKNOWN, .cgroup_limit_bytes = UNKNOWN,     \
        .memory_bytes = UNKNOWN, .deadline = UNKNOWN                                               \
    }
