#include "shim/record/tallies.h"

#include <stdio.h>

#include "shim/base/guest.h"
#include "shim/capture/survey.h"
#include "shim/state/allocations.h"
#include "shim/state/live.h"
#include "shim/trace/file.h"
#include "shim/trace/json.h"
#include "shim/trace/lock.h"

union routine_key {
    uint64_t word;
    struct {
        int code;
        uint16_t call;
        uint8_t family;
        bool inner;
    };
};

static struct {
    struct routine {
        _Atomic uint64_t key; /* never 0, since no code is */
        _Atomic int64_t count;
        int64_t recorded;
        struct trace_line line;
    } routine[256];
    struct trace_line history[LIVE_DEVICES], progress[33];
    uint64_t last_sequence, suspended_sequence;
} tallies;

OFTEN_READ _Atomic uint32_t progress_owed;

void write_status(enum status_family family, int code)
{
    char unnamed[32];
    const char *name = status_name(family, code);
    if (!name)
        snprintf(unnamed, sizeof unnamed, "status %d", code);
    json_text("status", name ? name : unnamed);
    json_number("code", code);
}

void tally_routine(enum call call, enum status_family family, int code, bool inner, int64_t count)
{
    union routine_key key = {.code = code, .call = call, .family = family, .inner = inner};
    for (size_t probe = 0; probe < COUNT_OF(tallies.routine); probe++) {
        struct routine *routine =
            &tallies.routine[(hash_mix(0, key.word) + probe) % COUNT_OF(tallies.routine)];
        uint64_t present = LOAD(routine->key);
        if (present == key.word ||
            (!present && (atomic_compare_exchange_strong(&routine->key, &present, key.word) ||
                          present == key.word))) {
            atomic_fetch_add_explicit(&routine->count, count, memory_order_relaxed);
            return;
        }
    }
}

static void record_routine(struct routine *routine)
{
    union routine_key key = {LOAD(routine->key)};
    int64_t count = LOAD(routine->count);
    if (!key.word || count == routine->recorded)
        return;
    routine->recorded = count;
    json_begin("routine");
    json_text("call", call_rows[key.call].name);
    write_status(key.family, key.code);
    json_number("count", count);
    json_flag("inner", key.inner);
    trace_rewrite(&routine->line);
}

static void write_point(uint64_t time_ns, int64_t live_bytes)
{
    json_open_list(NULL);
    json_time(NULL, time_ns);
    json_number(NULL, live_bytes);
    json_close_list();
}

static void record_history(int device)
{
    static struct history_point points[HISTORY_POINTS];
    size_t count = allocations_history(device, points);
    if (!count)
        return;
    uint64_t now_ns = clock_ns(CLOCK_REALTIME), coarse_to_real = now_ns - clock_ns(CLOCK_MONOTONIC);
    json_begin("history");
    json_number("device", device);
    json_open_list("points");
    for (size_t i = 0; i < count; i++)
        write_point(points[i].coarse_ns + coarse_to_real, points[i].live_bytes);
    write_point(now_ns, LOAD(live->devices[device].live_bytes));
    json_close_list();
    trace_rewrite(&tallies.history[device]);
}

void tallies_record(void)
{
    for (size_t i = 0; i < COUNT_OF(tallies.routine); i++)
        record_routine(&tallies.routine[i]);
    for (int device = 0; device < LIVE_DEVICES; device++)
        record_history(device);
}

void progress_expect(int device, uint64_t sequence)
{
    tallies.last_sequence = sequence;
    atomic_fetch_or(&progress_owed, device == UNKNOWN ? UINT32_MAX : device_bit(device));
}

void progress_suspend(uint64_t sequence)
{
    tallies.suspended_sequence = sequence;
}

void progress_resume(void)
{
    GUEST_SCOPE;
    SESSION_LOCKED;
    if (tallies.suspended_sequence > tallies.last_sequence)
        progress_expect(UNKNOWN, tallies.suspended_sequence);
}

void progress_record(bool through_driver)
{
    GUEST_SCOPE;
    SESSION_LOCKED;
    if (!(atomic_fetch_and(&progress_owed, ~device_bit(self.device)) & device_bit(self.device)))
        return;
    /* The runtime starts every thread on device 0; the driver has no such rule. */
    bool known = self.device_selected || !through_driver;
    json_begin("progress");
    json_known("device", known ? self.device : UNKNOWN);
    json_time("time", clock_ns(CLOCK_REALTIME));
    json_number("after", (int64_t)tallies.last_sequence);
    trace_rewrite(&tallies.progress[known ? (unsigned)self.device % 32 : 32]);
}

void tallies_reset(void)
{
    memset((void *)&tallies, 0, sizeof tallies);
    STORE(progress_owed, 0);
}
