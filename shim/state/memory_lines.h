/* Live bytes by line, in a table for each device and source. They are kept in the live state. */
#pragma once

#include "shim/state/live.h"
#include "shim/state/thread.h"

#pragma GCC visibility push(hidden)

/*
 * Memory that the calling thread has got from CUDA itself. The tag has 12 bits and is needed for
 * the free; it is 0 for what is not counted.
 */
uint16_t memory_lines_allocated(int device, int64_t bytes);
void memory_lines_freed(uint16_t tag, int64_t bytes);

/* What the shim keeps of a table outside the live state. */
extern struct table_state {
    alignas(64) struct thread *_Atomic holder;
    _Atomic uint16_t other; /* the line for all that has no room; 0 if the table is not in use */
    uint16_t last_line, line_count;
    uint64_t allocations, opened_ns;
    int64_t largest_request, recent_peak; /* the peak is since the last moment */
} table_states[LIVE_TABLES];

HOT bool table_try_lock(unsigned table)
{
    struct thread *nobody = NULL;
    return atomic_compare_exchange_strong_explicit(&table_states[table].holder, &nobody, &self,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Neither is marked COLD: GCC would take all that follows them for cold too. */
bool table_wait(unsigned table);
bool table_open(unsigned table);

/*
 * Guards a table, its lines and their histories. PyTorch reports under a lock of its own for each
 * device, so this one is contended only while a table is being copied. Its holder takes no other.
 * False if it may never be released, as when a signal handler has interrupted its holder. The table
 * is then abandoned.
 */
HOT __attribute__((warn_unused_result)) bool table_lock(unsigned table)
{
    return likely(table_try_lock(table)) || table_wait(table);
}

HOT void table_unlock(unsigned table)
{
    PUBLISH(table_states[table].holder, NULL);
}

/* False if nothing is to be counted in it. */
HOT bool table_is_ready(unsigned table)
{
    return likely(ACQUIRE(table_states[table].other)) || table_open(table);
}

/* These two need the table's lock. */
HOT void table_add(unsigned table, uint16_t index, int64_t bytes)
{
    struct live_table *whole = &live->memory.tables[table];
    struct table_state *state = &table_states[table];
    struct live_line *line = &live->memory.lines[index];
    if (line->epoch != whole->epoch) {
        line->epoch = whole->epoch;
        line->earlier_peak = line->peak;
    }
    line->tensors++;
    if ((line->bytes += bytes) > line->peak)
        line->peak = line->bytes;
    if ((whole->bytes += bytes) > state->recent_peak) {
        state->recent_peak = whole->bytes;
        if (whole->bytes > whole->peak)
            whole->peak = whole->bytes;
    }
    if (bytes > state->largest_request)
        state->largest_request = bytes;
    state->allocations++;
}

HOT void table_remove(unsigned table, uint16_t index, int64_t bytes)
{
    live->memory.lines[index].tensors--;
    live->memory.lines[index].bytes -= bytes;
    live->memory.tables[table].bytes -= bytes;
}

struct line_frames {
    uint8_t flags; /* enum live_line_flag */
    size_t count;
    struct live_frame items[LIVE_LINE_FRAMES];
};

/* These need the session's lock, and give 0 for a line that is not there or has no room. */
uint16_t line_find(unsigned table, uint64_t key);
uint16_t line_add(unsigned table, uint64_t key, const struct line_frames *frames);
bool lines_are_scarce(void);

void memory_lines_reset(void);

#pragma GCC visibility pop
