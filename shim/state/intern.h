/* Text and Python positions in the live state's pool, stored once and found by a hash. No locks. */
#pragma once

#include "shim/state/live.h"

#pragma GCC visibility push(hidden)

enum {
    INTERN_SLOTS = 1 << 15,
    INTERN_RECENT_SLOTS = 512,
    INTERN_PROBES = 16,
    INTERN_OFFSET_BITS = 20,
    /* Not an offset: the key has no entry, and there is room for one. */
    INTERN_ABSENT = 1,
};

/* Each holds the high bits of a key above a pool offset. */
extern _Atomic uint64_t intern_slots[INTERN_SLOTS];

HOT uint64_t intern_tag(uint64_t key)
{
    return key >> INTERN_OFFSET_BITS | 1;
}

/* An offset, INTERN_ABSENT, or 0 for what did not fit and is not worth another try. */
HOT uint32_t intern_find(uint64_t key)
{
    for (size_t probe = 0; probe < INTERN_PROBES; probe++) {
        uint64_t slot = ACQUIRE(intern_slots[(key + probe) % INTERN_SLOTS]);
        if (likely(slot >> INTERN_OFFSET_BITS == intern_tag(key)))
            return slot & ((1 << INTERN_OFFSET_BITS) - 1);
        if (!slot)
            return INTERN_ABSENT;
    }
    return 0;
}

/* Copies of the slots that launches use, on a page or two: each of the table's would be on its own.
 */
extern _Atomic uint64_t intern_recent[INTERN_RECENT_SLOTS];

uint32_t intern_find_and_copy(uint64_t key);

/* As intern_find(), for a key that is asked for again and again. */
HOT uint32_t intern_find_recent(uint64_t key)
{
    uint64_t slot = ACQUIRE(intern_recent[key % INTERN_RECENT_SLOTS]);
    return likely(slot >> INTERN_OFFSET_BITS == intern_tag(key))
               ? slot & ((1 << INTERN_OFFSET_BITS) - 1)
               : intern_find_and_copy(key);
}

/* Files `offset` under the key, in place of what was there, and returns it. */
uint32_t intern_set(uint64_t key, uint32_t offset);

/* Zeroed room in the pool, at a multiple of four; 0 if it is full. */
uint32_t intern_reserve(size_t size);

/* Copies into the pool; 0 if it is full. */
uint32_t intern_bytes(const void *bytes, size_t size);
live_text intern_text(const char *text);

/* NULL for 0. */
const void *intern_at(uint32_t offset);

bool intern_half_full(void);
void intern_reset(void);

#pragma GCC visibility pop
