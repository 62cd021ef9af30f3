/* Which real function each entry forwards to, for each calling object. */
#pragma once

#include <stdalign.h>

#include "shim/base/stack.h"
#include "shim/bind/variants.h"
#include "shim/calls/table.h"

#pragma GCC visibility push(hidden)

struct binding {
    alignas(64) _Atomic uintptr_t low;
    _Atomic uintptr_t span; /* the callers that it serves; none once they are unloaded */
    void *real;
    struct binding *_Atomic next;
    void *provider; /* a handle of the library, or NULL where another preload came first */
    const struct soname *soname;
    uint16_t call;
    bool missing;  /* the library lacks the function, and `real` returns "not supported" */
    bool bypassed; /* its layer is switched off, so the wrapper only forwards */
    _Atomic bool used;
    _Atomic bool taken;
};

enum {
    BINDING_ROW = 1024 /* a power of two, so that finding a row is one shift */
};
_Static_assert((int)CALL_COUNT <= BINDING_ROW, "a place for each call");

/* Indexed by variant first: a job uses one variant of a library, so its entries lie together. */
extern struct binding *_Atomic bindings[VARIANTS][BINDING_ROW];

/* False if the user has switched off the layer that this library belongs to. */
bool binding_layer_is_on(enum library_kind library);

struct binding *binding_make(enum call call, unsigned variant, const void *caller) COLD;

/* NULL if it has yet to be made. */
HOT struct binding *binding_find(enum call call, unsigned variant, const void *caller)
{
    for (struct binding *binding = ACQUIRE(bindings[variant][call]); likely(binding);
         binding = ACQUIRE(binding->next)) {
        uintptr_t span = ACQUIRE(binding->span);
        if (likely((uintptr_t)caller - LOAD(binding->low) < span))
            return binding;
    }
    return NULL;
}

/* Before a thunk is handed out: does what needs the loader, which its wrapper may not use. */
void binding_prepare_thunks(enum library_kind library);

/* A function that stands for `real` and is watched; `real` itself if the call has no thunk left. */
void *binding_thunk(enum call call, void *real, const struct soname *soname, void *provider);
bool binding_is_thunk(const void *function);

void bindings_drop_unloaded(void);

/* Whether a call was forwarded into this range, or to another preload in this library's place. */
bool bindings_reached(uintptr_t low, uintptr_t high, enum library_kind library);

bool bindings_registered_kernels(uintptr_t low, uintptr_t high);

#pragma GCC visibility pop
