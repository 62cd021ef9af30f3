/*
 * Where the calling thread is, in a few frames that say whose line it is. These read memory
 * directly and run at every kernel launch, so each nanosecond counts.
 */
#pragma once

#include <stdatomic.h>

#include "common/cpython.h"
#include "common/python_files.h"

enum {
    CPYTHON_POSITION_FRAMES = 8,
    CPYTHON_FILE_SLOT_BITS = 11,
    CPYTHON_FILE_PROBES = 4,
    CPYTHON_STACK_SLOT_BITS = 13,
};

/* What earlier walks learned, so that a walk reads no names. Threads share it without a lock. */
struct cpython_memo {
    struct python_file (*look_up)(uintptr_t code); /* for a file that is not remembered */
    _Atomic uint32_t evictions;
    _Atomic uint32_t stacks_learned;
    _Atomic uint32_t stack_mask; /* `stacks` is used as far as it is needed, to touch few pages */
    _Atomic uint64_t files[(1 << CPYTHON_FILE_SLOT_BITS) + CPYTHON_FILE_PROBES];
    /* A fingerprint of a stack's inner frames is stored XORed with its answer, so a torn pair
     * misses. */
    struct cpython_known_stack {
        _Atomic uint64_t check, answer;
    } stacks[1 << CPYTHON_STACK_SLOT_BITS];
};

/*
 * Fills `places`, innermost first, and gives their number. They are the two innermost frames and,
 * from any depth, those that the analyzer's user_code.c chooses among: the user's innermost with
 * its direct callers, one for each installed package on the way, and the marks of torch.compile.
 */
size_t cpython_position(const struct cpython_layout *layout, uintptr_t thread_state,
                        struct cpython_memo *memo,
                        struct cpython_place places[CPYTHON_POSITION_FRAMES]);

/*
 * A hash of those places, or 0 if the thread has no frames. The stack is walked each time, so no
 * frame is stale. A new code object at a freed one's address gives another hash, unless the freed
 * one was a framework's or a known library's.
 */
uint64_t cpython_position_hash(const struct cpython_layout *layout, uintptr_t thread_state,
                               struct cpython_memo *memo);

/* The same for the innermost `limit` frames, whoever's they are. */
uint64_t cpython_stack_hash(const struct cpython_layout *layout, uintptr_t thread_state,
                            size_t limit);

/*
 * A quick hash of every frame, or 0 if there is none. Before 3.12, a new code object at a freed
 * one's address may give the same, which cpython_stack_hash() would not.
 */
uint64_t cpython_fingerprint(const struct cpython_layout *layout, uintptr_t thread_state);

/* The first local variable of the frame at that depth (the innermost is 1). Only to be compared. */
uintptr_t cpython_first_variable(const struct cpython_layout *layout, uintptr_t thread_state,
                                 size_t depth);

/* The innermost frame's code object, or 0. */
uintptr_t cpython_innermost_code(const struct cpython_layout *layout, uintptr_t thread_state);

/* False for 0. */
bool cpython_code_is_from(const struct cpython_layout *layout, uintptr_t code,
                          struct cpython_memo *memo, enum code_origin origin);

size_t cpython_frames_running(const struct cpython_layout *layout, uintptr_t thread_state,
                              uintptr_t code);
