#include "shim/state/intern.h"

enum {
    POOL_ALIGNMENT = 4,
    LONGEST_TEXT = 1000
};

_Static_assert(LIVE_POOL_BYTES < 1 << INTERN_OFFSET_BITS, "an offset shares a word with its key");

_Atomic uint64_t intern_slots[INTERN_SLOTS];
alignas(64) _Atomic uint64_t intern_recent[INTERN_RECENT_SLOTS];

uint32_t intern_find_and_copy(uint64_t key)
{
    uint32_t offset = intern_find(key);
    if (offset == INTERN_ABSENT)
        return offset;
    /* The first to come stays, so that threads do not keep taking the line from each other. */
    _Atomic uint64_t *copy = &intern_recent[key % INTERN_RECENT_SLOTS];
    uint64_t empty = 0, entry = intern_tag(key) << INTERN_OFFSET_BITS | offset;
    if (LOAD(*copy) || !atomic_compare_exchange_strong(copy, &empty, entry))
        return offset;
    if (intern_find(key) != offset) /* it was set again meanwhile */
        STORE(*copy, 0);
    return offset;
}

uint32_t intern_set(uint64_t key, uint32_t offset)
{
    uint64_t entry = intern_tag(key) << INTERN_OFFSET_BITS | offset;
    for (size_t probe = 0; probe < INTERN_PROBES; probe++) {
        _Atomic uint64_t *slot = &intern_slots[(key + probe) % INTERN_SLOTS];
        uint64_t present = 0;
        if (atomic_compare_exchange_strong(slot, &present, entry))
            break;
        if (present >> INTERN_OFFSET_BITS == intern_tag(key)) {
            PUBLISH(*slot, entry);
            break;
        }
    }
    PUBLISH(intern_recent[key % INTERN_RECENT_SLOTS], 0);
    return offset;
}

/* The pool starts zeroed, and its first word is left unused so that 0 can mean none. */
uint32_t intern_reserve(size_t size)
{
    size = (size + POOL_ALIGNMENT - 1) / POOL_ALIGNMENT * POOL_ALIGNMENT;
    uint32_t used = LOAD(live->pool_used), start;
    do {
        start = used ? used : POOL_ALIGNMENT;
        if (start + size > LIVE_POOL_BYTES)
            return 0;
    } while (!atomic_compare_exchange_weak(&live->pool_used, &used, start + size));
    live_prepare(live->pool + start, size);
    return start;
}

uint32_t intern_bytes(const void *bytes, size_t size)
{
    uint32_t offset = intern_reserve(size);
    if (offset)
        memcpy(live->pool + offset, bytes, size);
    return offset;
}

live_text intern_text(const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    if (!length)
        return 0;
    uint64_t key = hash_mix(hash_bytes(length, text, length), 'T');
    uint32_t offset = intern_find(key);
    if (offset != INTERN_ABSENT)
        return offset;
    if (!(offset = intern_reserve(length + 1)))
        return 0;
    memcpy(live->pool + offset, text, length);
    return intern_set(key, offset);
}

const void *intern_at(uint32_t offset)
{
    return offset && offset < LIVE_POOL_BYTES ? live->pool + offset : NULL;
}

bool intern_half_full(void)
{
    return LOAD(live->pool_used) > LIVE_POOL_BYTES / 2;
}

void intern_reset(void)
{
    memset((void *)intern_slots, 0, sizeof intern_slots);
    memset((void *)intern_recent, 0, sizeof intern_recent);
}
