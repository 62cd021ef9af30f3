/* The hooks of nccl.calls. Only an outermost call counts: another preload may hand one on. */
#pragma once

#include "shim/calls/abi.h"
#include "shim/calls/invocation.h"
#include "shim/state/captured_collectives.h"

#pragma GCC visibility push(hidden)

struct exclusions {
    const int *ranks;
    int count;
};

/* Before a communicator is made. Each gives what the next three need; a pointer may be NULL. */
uint32_t nccl_init(struct invocation call, const struct nccl_id *id, int rank, int size,
                   const struct nccl_config *config) COLD;
uint64_t nccl_init_all(struct invocation call, int size, const int *devices) COLD;
uint32_t nccl_split(struct invocation call, const void *parent, int colour, int key,
                    const struct nccl_config *config) COLD;
uint32_t nccl_shrink(struct invocation call, const void *parent, struct exclusions excluded,
                     const struct nccl_config *config, int flags) COLD;
uint32_t nccl_grow(struct invocation call, const void *parent, const struct nccl_id *id, int rank,
                   int size, const struct nccl_config *config) COLD;

void nccl_made(struct invocation call, int status, uint32_t serial, void *const *handle) COLD;
void nccl_made_child(struct invocation call, int status, uint32_t serial, void *const *handle) COLD;
void nccl_made_all(struct invocation call, int status, uint64_t id, void *const *handles) COLD;

/* Notes the line. NULL if the communicator is not known. */
struct live_communicator *nccl_close(struct invocation call, const void *handle) COLD;

/* Before the call: afterwards another thread may already have the handle. */
void nccl_end(struct invocation call, const void *handle, enum communicator_state state) COLD;
void nccl_revoke(struct invocation call, const void *handle) COLD;

void nccl_note_async_status(struct invocation call, const void *handle, int status);

HOT void nccl_polled(const struct invocation *call, const void *handle, const int *status)
{
    if (call->outermost && status)
        nccl_note_async_status(call_copy(call), handle, *status);
}

/* The thread's batch has been handed to NCCL, which answered with `status`. */
void nccl_finish_batch(int status, uint64_t now_ns);

HOT void nccl_group_start(const struct invocation *call)
{
    if (call->outermost && !self.nccl.group_depth++ && unlikely(self.nccl.order))
        nccl_finish_batch(0, coarse_ns()); /* one that was in progress */
}

HOT void nccl_group_end(const struct invocation *call, int status)
{
    if (call->outermost && self.nccl.group_depth && !--self.nccl.group_depth)
        nccl_finish_batch(status, call->slot->entered_ns);
}

/* Gives the call's number; 0 if it is not in the ring. */
uint64_t nccl_add_call(struct collective_request *request, const void *handle, uint32_t stream);

HOT uint64_t nccl_issue(const struct invocation *call, enum collective_operation operation,
                        uint64_t count, int dtype, int reduction, int peer, const void *handle,
                        uint32_t stream)
{
    /* NCCL drops an empty collective, but not an empty send. */
    if (!call->outermost || (!count && operation_is_collective(operation)))
        return 0;
    struct collective_request request = {
        .count = count,
        .python = call->slot->python,
        .peer = peer,
        .operation = operation,
        .dtype = (unsigned)dtype < LIVE_NOT_GIVEN ? dtype : LIVE_NOT_GIVEN,
        .reduction = reduction < 0            ? LIVE_NOT_GIVEN
                     : reduction < ncclNumOps ? reduction
                                              : ncclNumOps,
        .flags = self.backward_role ? COLLECTIVE_BACKWARD : 0,
    };
    return nccl_add_call(&request, handle, stream);
}

HOT void nccl_issued(const struct invocation *call, int status, uint64_t number)
{
    if (!call->outermost)
        return;
    if (!self.nccl.group_depth)
        nccl_finish_batch(status, call->slot->entered_ns);
    else if (unlikely(nccl_refused(status)))
        collectives_take_back(number);
}

#pragma GCC visibility pop
