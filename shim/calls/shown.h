/*
 * What a thread's outermost call shows in the live state. All wrappers share this code: the job
 * empties the processor's caches between two calls, and a copy for each wrapper would be read anew.
 */
#pragma once

#include "shim/calls/invocation.h"
#include "shim/state/thread.h"

#pragma GCC visibility push(hidden)

/* Opens the slot for writing, and fills it but for the shapes. `kernel` may be NULL. */
void slot_open(struct live_thread *slot, enum call id, enum call_kind kind, const void *kernel);

HOT void slot_close(struct live_thread *slot)
{
    INCREMENT(slot->calls);
    PUBLISH(slot->sequence, LOAD(slot->sequence) + 1);
}

/* These two give a hash of the shapes that they show, or 0 if those are not known. */
uint64_t slot_show_tensor(struct live_thread *slot, size_t place, uint64_t role,
                          const void *descriptor);
uint64_t slot_show_plan(struct live_thread *slot, const void *descriptor, uint64_t *choice);

/*
 * After the success of the launch that the slot shows. `kernel` is its name, or the call's own if
 * it has none. A captured launch has not run: it is neither a suspect nor progress until a replay.
 */
void slot_launched(struct live_thread *slot, live_text kernel, uint32_t stream,
                   void *const *arguments, bool through_driver);
void slot_replayed(struct live_thread *slot, uint32_t stream, const void *executable,
                   bool through_driver);

#pragma GCC visibility pop
