/* What the shim keeps for each thread. It is small, since every thread of the job pays for it. */
#pragma once

#include "common/live.h"
#include "shim/bind/binding.h"
#include "shim/bind/object.h"

#pragma GCC visibility push(hidden)

enum {
    INNER_FAILURES = 4
};

struct inner_failure {
    uint16_t call, family;
    int code;
    int64_t count, requested_bytes;
};

/* The failures that one request for memory has caused, by their ids. */
struct refusals {
    size_t count;
    int ids[4];
    uint64_t sequence; /* of the last; or 0 */
};

/* The last thing that a thread put on a stream, if that was NCCL's work or an event. */
struct stream_tail {
    uint32_t stream, epoch;      /* the epoch is the event's, or 0 */
    uint64_t work;               /* thread_work() then: if that has risen, more has followed */
    uint64_t first, last, order; /* of NCCL's calls, if the stream ends in those and events */
};

struct nccl_thread {
    uint32_t group_depth;
    bool makes_communicators;
    uint64_t order, first, last; /* of its open batch, if `order` is not 0: see collectives.h */
    const void *last_handle;
    struct stream_tail tail;
};

/* Most calls touch only its first cache line, and a tensor's allocation the second too. */
struct thread {
    alignas(64) uint8_t variant; /* first, where the entries in assembly store it */
    uint8_t inner_count;
    bool opened_object;    /* it has called dlopen, and the new objects may not be patched yet */
    bool unlisted;         /* readers of the live state may not see its slot */
    bool replayed_graph;   /* since its last allocation */
    uint8_t backward_role; /* enum backward_role */
    uint32_t depth;        /* wrapped calls in flight */
    int device;
    int tid;
    uint32_t last_stream;     /* of its last launch, or 0 */
    struct live_thread *slot; /* NULL before the thread's first call */
    struct live_ring *ring;   /* NULL before its first launch, or if none was free */
    uintptr_t python_state;
    const void *caller, *callers_frame; /* of its last outermost call that is shown */

    struct refusals refusals; /* since PyTorch's allocator last answered it */
    struct {
        live_position position;
        uintptr_t code;
    } backward; /* of a caller */

    bool device_selected;
    bool holds_lock;
    bool dlerror_pending;
    bool wants_ring;
    uint16_t loader_depth;
    uintptr_t last_allocation, last_free;
    uint64_t last_allocation_call; /* the slot's count of calls then */

    int last_runtime_failure, last_runtime_code;
    struct inner_failure inner[INNER_FAILURES];

    char *held_dlerror;
    char *held_reason;
    void *reason_provider, *reason_reader;
    struct object last_caller;
    unsigned last_caller_closings;
    struct binding spare_binding;
    struct live_thread spare_slot;
    struct nccl_thread nccl;
};

extern __thread struct thread self;

/* Gives the thread a slot in the live state, starting the session if it is the first. */
void thread_begin(void) COLD;
void thread_take_ring(void) COLD;

/* In a forked child: the slot and the ring were the parent's. */
void thread_restart(void);

/* No slot from this one on has ever been taken. */
size_t threads_slots_used(void);

/* Launches and executions that all threads have completed. */
uint64_t threads_work(void);

/* Synchronisations that all threads have completed. */
uint64_t threads_syncs(void);

/* This thread's launches and copies. */
HOT uint64_t thread_work(void)
{
    return LOAD(self.slot->launches) + LOAD(self.slot->copies);
}

HOT void thread_select_device(int device)
{
    self.device = device;
    self.device_selected = true;
}

#pragma GCC visibility pop
