/* What one process has asked of NCCL. Numbers that are not known are UNKNOWN. */
#pragma once

#include <stdbool.h>

#include "analyzer/base/unknown.h"
#include "analyzer/facts/stacks.h"
#include "common/collectives.h"

/* A log does not always say which it was. */
#define OPERATION_UNKNOWN OPERATION_COUNT

struct collective_call {
    enum collective_operation operation;
    /* From 1. Sends and receives are numbered for each peer and direction, apart from the rest. */
    int64_t sequence;
    /* Within the process, across its communicators. The calls of one group share a number. */
    int64_t order;
    int64_t count;                 /* of elements */
    const char *dtype, *reduction; /* as "float32" and "sum"; NULL where they do not apply */
    int64_t peer;                  /* the root or the peer, as a rank of the communicator */
    /* A hash of this collective and all before it, which is equal on ranks that agree; or 0. */
    uint64_t history;
    python_stack python;
    bool backward; /* made by a backward pass, and `python` is the line that waits for it */
    bool replayed; /* run by a graph, and `python` is where it was captured */
    /* No if the job asked and was told that it had not; unknown if the job has not asked. */
    enum answer completed;
    /* No if work ahead of it on its stream, other than NCCL's, is known to be unfinished. */
    enum answer reached;

    /* From a log. */
    bool given_up;     /* it timed out, or was refused */
    bool refused;      /* by a check of the ranks' fingerprints */
    bool noticed_here; /* this rank raised the error of that check */
};

struct peer_traffic {
    int64_t peer, sends, receives;
};

/* One rank's view of a communicator. */
struct communicator {
    uint64_t id;    /* the same on all of its ranks */
    uint64_t alias; /* of one that grew: another id for it, which facts_classify() replaces; or 0 */
    uint64_t parent;  /* of a split or a shrink; or 0 */
    int64_t child;    /* of a split: how many the parent had before */
    int32_t key;      /* of a split: the job's own, which orders the ranks */
    const char *name; /* the job's own, as "tp:1"; or NULL */
    int64_t rank, size, device;
    enum communicator_state state;
    int64_t order;           /* of its creation, counted with the calls */
    python_stack created_at; /* the line that made it */
    python_stack closed_at;  /* the first line to finalize, destroy or abort it */

    int64_t issued, completed; /* collectives; `completed` is a lower bound */
    bool of_all_ranks;         /* a log calls it the default group */
    bool miscounted;           /* some of its calls may have gone unseen */
    LIST(struct peer_traffic) traffic;
    LIST(struct collective_call) calls; /* the latest, oldest first */
};

struct collectives {
    bool known;      /* its live state was read, so an empty list means that it has none */
    bool incomplete; /* there was no room for some, or NCCL is out of the shim's sight */
    LIST(struct communicator) communicators;
};
