#include "shim/calls/shown.h"

#include "shim/capture/python.h"
#include "shim/capture/survey.h"
#include "shim/record/tallies.h"
#include "shim/state/captured_collectives.h"
#include "shim/state/captures.h"
#include "shim/state/kernels.h"
#include "shim/state/launches.h"
#include "shim/state/limits.h"
#include "shim/state/operations.h"

OFTEN_RUN void slot_open(struct live_thread *slot, enum call id, enum call_kind kind,
                         const void *kernel)
{
    uint64_t now_ns = coarse_ns();
    live_position python = kind == KIND_OTHER || kind == KIND_QUERY ? 0 : python_position();
    live_text name = likely(kernel) ? kernel_text(kernel) : 0;
    INCREMENT(slot->sequence);
    atomic_thread_fence(memory_order_release);
    slot->in_flight = 1;
    slot->kind = kind;
    slot->call = call_texts[id];
    slot->inner_call = 0;
    slot->kernel = name;
    slot->python = python;
    slot->entered_ns = now_ns;
    for (size_t i = 0; i < LIVE_SHAPES; i++)
        slot->shapes[i].role[0] = '\0';
}

OFTEN_RUN uint64_t slot_show_tensor(struct live_thread *slot, size_t place, uint64_t role,
                                    const void *descriptor)
{
    const struct shadow *shadow = shadow_find(descriptor, SHADOW_TENSOR);
    if (!shadow)
        return 0;
    slot->shapes[place] = shadow->tensor.shape;
    memcpy(slot->shapes[place].role, &role, sizeof slot->shapes[place].role);
    return hash_bytes(place + 1, &shadow->tensor.shape, sizeof shadow->tensor.shape);
}

OFTEN_RUN uint64_t slot_show_plan(struct live_thread *slot, const void *descriptor,
                                  uint64_t *choice)
{
    const struct shadow *shadow = shadow_find(descriptor, SHADOW_PLAN);
    struct operation *operation = shadow ? operation_find(shadow->plan.operation) : NULL;
    if (!operation)
        return 0;
    if (!LOAD(operation->ran_lately))
        STORE(operation->ran_lately, true);
    for (size_t i = 0; i < LIVE_SHAPES; i++)
        slot->shapes[i] = operation->tensors[i].shape;
    *choice = hash_mix(shadow->plan.engine + 2, shadow->plan.workspace_bytes);
    return operation->hash;
}

HOT void count_launch(struct live_thread *slot, bool through_driver)
{
    INCREMENT(slot->launches);
    if (unlikely(LOAD(progress_owed) & device_bit(self.device)))
        WITH_STACK(progress_record, through_driver);
}

/* Out of line, so that the other launches' path stays short. */
static __attribute__((noinline)) void add_rare_launch(struct live_thread *slot, live_text kernel,
                                                      uint32_t stream, void *const *arguments,
                                                      bool through_driver)
{
    int64_t limit = limit_of_launch(kernel, arguments);
    if (LOAD(captures_open) && capture_takes_kernel(stream, kernel, slot->python, limit))
        return;
    launches_add(kernel, slot->python, stream, slot->entered_ns, &(uint64_t){(uint64_t)limit});
    count_launch(slot, through_driver);
}

OFTEN_RUN void slot_launched(struct live_thread *slot, live_text kernel, uint32_t stream,
                             void *const *arguments, bool through_driver)
{
    if (unlikely(LOAD(captures_open) || kernel_has_limit(kernel))) {
        add_rare_launch(slot, kernel, stream, arguments, through_driver);
        return;
    }
    launches_add(kernel, slot->python, stream, slot->entered_ns, NULL);
    count_launch(slot, through_driver);
}

void slot_replayed(struct live_thread *slot, uint32_t stream, const void *executable,
                   bool through_driver)
{
    if (unlikely(LOAD(captures_open)) && capture_takes_graph(stream, executable))
        return;
    launches_add(slot->call, slot->python, stream, slot->entered_ns,
                 &(uint64_t){executable_contents(executable)});
    if (follows_captured_collectives())
        captured_collectives_replay(executable, stream);
    self.replayed_graph = true;
    count_launch(slot, through_driver);
}
