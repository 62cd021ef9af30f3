/*
 * The steps that generate.awk strings together into each wrapper. The call's kind is a constant
 * there, so each wrapper keeps only what its kind needs.
 */
#pragma once

#include "shim/base/stack.h"
#include "shim/bind/lookup.h"
#include "shim/calls/backend.h"
#include "shim/calls/failure.h"
#include "shim/calls/nccl.h"
#include "shim/calls/reason.h"
#include "shim/calls/shown.h"
#include "shim/capture/context.h"
#include "shim/capture/libraries.h"
#include "shim/capture/python.h"
#include "shim/capture/survey.h"
#include "shim/record/choices.h"
#include "shim/state/allocations.h"
#include "shim/state/captures.h"
#include "shim/state/contexts.h"
#include "shim/state/events.h"
#include "shim/state/handles.h"
#include "shim/state/kernels.h"
#include "shim/state/launches.h"
#include "shim/state/pools.h"
#include "shim/state/shadow.h"

HOT bool call_is_shown(const struct invocation *call)
{
    return call->kind < KIND_QUICK;
}

HOT bool call_starts_trace(const struct invocation *call)
{
    return call->kind <= KIND_QUICK;
}

/* Tells the compiler which path to keep straight: driver calls mostly run inside the runtime's. */
HOT bool call_is_outermost(const struct invocation *call)
{
    return likely(call->outermost != call->driver) != call->driver;
}

/* False if the call is to be forwarded and nothing else. */
HOT bool call_begin(struct invocation *call, enum call id, enum call_kind kind, bool driver,
                    const void *caller)
{
    unsigned variant = self.variant;
    *call = (struct invocation){.id = id, .kind = kind, .driver = driver, .caller = caller};
    call->outermost = self.depth++ == 0;
    call->binding = binding_find(id, variant, caller);
    /* A driver call is not wrapped if its layer is off, and may not use the loader. */
    if (unlikely(!call->binding || (!driver && (call->binding->bypassed || self.opened_object)) ||
                 (call_starts_trace(call) && !self.slot))) {
        call->binding = call_prepare(id, variant, caller);
        if (!driver && call->binding->bypassed) {
            self.depth--;
            return false;
        }
    }
    call->slot = self.slot;
    return true;
}

/* All that a call of KIND_PASSING does, before its hook. */
HOT struct binding *call_passes(enum call id, const void *caller)
{
    unsigned variant = self.variant;
    struct binding *binding = binding_find(id, variant, caller);
    return likely(binding) ? binding : call_prepare(id, variant, caller);
}

/* call_show() opens the thread's slot for writing, and call_shown() closes it. */
HOT void call_show(const struct invocation *call, const void *kernel)
{
    if (!call_is_outermost(call)) {
        call->slot->inner_call = call_texts[call->id];
        return;
    }
    self.caller = call->caller;
    self.callers_frame = __builtin_dwarf_cfa();
    slot_open(call->slot, call->id, call->kind, kernel);
}

HOT void call_show_tensor(struct invocation *call, size_t place, const char *role,
                          const void *descriptor)
{
    uint64_t letters = 0;
    __builtin_memcpy(&letters, role, __builtin_strlen(role));
    if (call_is_outermost(call))
        call->shapes_hash += slot_show_tensor(call->slot, place, letters, descriptor);
}

HOT void call_show_plan(struct invocation *call, const void *descriptor)
{
    uint64_t choice = 0;
    if (call_is_outermost(call))
        call->shapes_hash = slot_show_plan(call->slot, descriptor, &choice);
    call->choice = choice;
}

HOT void call_shown(const struct invocation *call)
{
    if (call_is_outermost(call))
        slot_close(call->slot);
}

HOT const void *config_stream(const struct launch_config *config)
{
    return config ? config->stream : NULL;
}

HOT void call_launched(const struct invocation *call, uint32_t stream, bool names_kernel,
                       const void *kernel, void *const *arguments)
{
    struct live_thread *slot = call->slot;
    if (call->driver && names_kernel)
        kernel_launched(kernel, &slot->kernel);
    slot_launched(slot, names_kernel ? slot->kernel : slot->call, stream, arguments, call->driver);
}

HOT bool call_chose_plan(const struct invocation *call)
{
    return call->shapes_hash && unlikely(choice_is_new(call->shapes_hash, call->choice));
}

HOT bool call_chose_algorithm(struct invocation *call, const void *convolution, int algorithm)
{
    const struct shadow *shadow = shadow_find(convolution, SHADOW_CONVOLUTION);
    if (!call->shapes_hash || !shadow)
        return false;
    call->shapes_hash = hash_mix(call->shapes_hash + call->id, shadow->convolution.hash);
    call->choice = (unsigned)algorithm;
    return call_chose_plan(call);
}

HOT void call_count_progress(const struct invocation *call)
{
    if (call->kind == KIND_COPY)
        INCREMENT(call->slot->copies);
    if (call->kind == KIND_SYNC)
        INCREMENT(call->slot->syncs);
    if (call->kind != KIND_COPY && call->kind != KIND_SYNC && call->kind != KIND_LAUNCH)
        return;
    /* Any other may have waited. */
    uint64_t now_ns = call->kind == KIND_LAUNCH ? call->slot->entered_ns : coarse_ns();
    STORE(call->slot->progress_ns, now_ns);
    if (unlikely(self.unlisted) && LOAD(live->unlisted_progress_ns) != now_ns)
        STORE(live->unlisted_progress_ns, now_ns);
}

HOT void call_succeeded(const struct invocation *call)
{
    if (call_starts_trace(call) && unlikely(!LOAD(call->binding->used)))
        WITH_STACK(libraries_note_use, call->binding, true, call->outermost && !call->driver);
    if (!call_is_outermost(call))
        return;
    if (unlikely(self.inner_count))
        call_absorb_inner_failures();
    call_count_progress(call);
    bool init = call->kind == KIND_INIT;
    bool needs_context = call->kind == KIND_ALLOCATE || call->kind == KIND_LAUNCH;
    if (!call->driver && (init || needs_context) &&
        unlikely(!(LOAD(*(init ? &surveyed_at_init : &surveyed)) & device_bit(self.device))))
        WITH_STACK(survey_after_success, init);
}

HOT void call_end(const struct invocation *call)
{
    if (call_is_shown(call)) {
        if (call_is_outermost(call))
            call->slot->in_flight = 0;
        else
            call->slot->inner_call = 0;
    }
    self.depth--;
}
