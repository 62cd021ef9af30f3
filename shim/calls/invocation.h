/* One wrapped call under way, and the arguments that its row marks for the record. */
#pragma once

#include "common/live.h"
#include "shim/bind/binding.h"

#pragma GCC visibility push(hidden)

enum argument_role {
    ARGUMENT_END,
    ARGUMENT_NUMBER,
    ARGUMENT_DESCRIPTOR,
    ARGUMENT_DESCRIPTORS,
    ARGUMENT_CONV,
    ARGUMENT_PLAN,
    ARGUMENT_ALGO,
    ARGUMENT_WORKSPACE,
    ARGUMENT_BYTES,
    ARGUMENT_HOST_BYTES,
    ARGUMENT_ROWS, /* multiplies BYTES */
    ARGUMENT_DEVICE,
    ARGUMENT_KERNEL,
    ARGUMENT_GRID,
    ARGUMENT_BLOCK,
    ARGUMENT_CONFIG,
    ARGUMENT_GRAPH,      /* the executable one that is launched */
    ARGUMENT_PROPERTIES, /* of an allocation; not recorded */
};

/* Lists of these end with ARGUMENT_END. */
struct argument {
    uint8_t role;
    char label[23];
    intptr_t value;
};

struct invocation {
    struct binding *binding;
    const void *caller;
    enum call id;
    enum call_kind kind;
    bool driver, outermost;
    struct live_thread *slot; /* which describes the call, if that is outermost and shown */
    uint64_t shapes_hash, choice;
};

/* For a slow path. Field by field, since the compiler would else keep the original in memory. */
HOT struct invocation call_copy(const struct invocation *call)
{
    return (struct invocation){call->binding, call->caller,      call->id,
                               call->kind,    call->driver,      call->outermost,
                               call->slot,    call->shapes_hash, call->choice};
}

/* What a call needs only now and then: a binding, new objects patched, a slot for its thread. */
struct binding *call_prepare(enum call id, unsigned variant, const void *caller) COLD;

/* The calls' names in the live state's pool. */
extern live_text call_texts[CALL_COUNT];
void call_texts_intern(void);

/* NULL if the call has none. */
const struct argument *argument_with(const struct argument *arguments, enum argument_role role);

/* UNKNOWN if the call asks for no memory. */
int64_t arguments_requested_bytes(const struct argument *arguments);

/* A hash of what tells two failures apart: shapes, algorithm, kernel and ordinal, but not sizes. */
uint64_t arguments_hash(const struct argument *arguments);

/* Needs the session's lock. */
void arguments_write(const struct argument *arguments);

#pragma GCC visibility pop
