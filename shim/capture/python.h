/* Python stacks, read without the GIL: a thread's frames hold still while it is in a C call. */
#pragma once

#include "common/cpython_position.h"
#include "shim/base/stack.h"
#include "shim/state/backward.h"
#include "shim/state/intern.h"
#include "shim/state/thread.h"

#pragma GCC visibility push(hidden)

enum {
    PYTHON_FRAMES = 64
};

extern struct interpreter {
    const struct cpython_layout *_Atomic layout; /* NULL if there is no Python that we know */
    uintptr_t (*this_thread_state)(void);
    int (*is_finalizing)(void);
    char version[8];
} interpreter;

extern struct cpython_memo python_memo;

/* Needs a LOADER_SCOPE. */
void python_prepare(void);

/* Whether the process runs a CPython whose frames cannot be read. */
bool python_is_unknown(void);

/* 0 if the thread has none, or if shutdown may be freeing it. */
HOT uintptr_t python_thread_state(void)
{
    return ACQUIRE(interpreter.layout) && !interpreter.is_finalizing()
               ? interpreter.this_thread_state()
               : 0;
}

/* For a cpython_reader of the calling thread's own frames. */
bool python_read_own(void *unused, uintptr_t address, void *into, size_t size);

/* Whether a frame is one of those by which PyTorch starts a backward pass. */
bool python_runs_backward(const char *file, const char *function);

/*
 * The frames that say whose line the calling thread is at; 0 if there are none. On an autograd
 * thread, those of the call of backward() follow its own.
 */
live_position python_position(void);

void python_look_for_backward(void);

/* Notes whether the calling thread is entering a backward pass, or has left one. */
HOT void python_watch_for_backward(void)
{
    if (self.backward_role != BACKWARD_WORKER && !self.depth)
        python_look_for_backward();
}

/* Tells apart the stacks that python_write_stack() would write, without reading any text. */
uint64_t python_stack_hash(void);

/*
 * These write "python", and need the session's lock. An autograd thread, or one with no frames,
 * adds those of the thread that waits for it. The brief form has a position's frames, and is quick.
 */
void python_write_stack(void);
void python_write_brief_stack(void);

/* A launch's "python", and "backward" where that is known. */
void python_write_position(live_position position);

#pragma GCC visibility pop
