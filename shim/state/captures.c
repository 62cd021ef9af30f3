#include "shim/state/captures.h"

#include "shim/state/captured_collectives.h"
#include "shim/state/thread.h"

enum {
    CAPTURES = 16,
    CAPTURE_STREAMS = 64,
    CAPTURE_KERNELS = 2048,
    KERNEL_SLOTS = 2 * CAPTURE_KERNELS,
    KERNEL_PROBES = 64
};

OFTEN_READ _Atomic uint32_t captures_open;

static _Atomic uint32_t captures_begun;

static struct capture {
    _Atomic bool taken;
    _Atomic bool has_gap;
    _Atomic capture_id id; /* 0 unless it is open */
    _Atomic int tid;       /* of the thread that began it */
    _Atomic uint32_t stream_count, kernel_count;
    _Atomic uint32_t streams[CAPTURE_STREAMS]; /* the first began it, and the others joined */
} captures[CAPTURES];

/* Apart from the captures, so that a search of those touches few pages. Any thread may add. */
static struct captured_kernels {
    struct kernel_slot {
        _Atomic uint64_t key;
        _Atomic uint32_t count;
    } slots[KERNEL_SLOTS];
    uint16_t slot_of[CAPTURE_KERNELS];
    struct graph_kernel items[CAPTURE_KERNELS]; /* in order of first launch */
} captured[CAPTURES];

void capture_begin(uint32_t stream, bool into_graph)
{
    for (size_t i = 0; self.depth == 1 && i < CAPTURES; i++) {
        struct capture *capture = &captures[i];
        if (atomic_exchange(&capture->taken, true))
            continue;
        STORE(capture->has_gap, into_graph);
        STORE(capture->tid, self.tid);
        STORE(capture->streams[0], stream);
        STORE(capture->stream_count, 1);
        PUBLISH(capture->id, atomic_fetch_add(&captures_begun, 2) | 1);
        atomic_fetch_add(&captures_open, 1);
        return;
    }
}

/* Empties the capture, for the next one that takes its place. */
static graph_contents close_capture(struct capture *capture)
{
    struct captured_kernels *kernels = &captured[capture - captures];
    size_t count = atomic_exchange(&capture->kernel_count, 0);
    if (count > CAPTURE_KERNELS) {
        memset((void *)kernels->slots, 0, sizeof kernels->slots);
        count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct kernel_slot *slot = &kernels->slots[kernels->slot_of[i]];
        kernels->items[i].count = atomic_exchange(&slot->count, 0);
        STORE(slot->key, 0);
    }
    graph_contents contents =
        LOAD(capture->has_gap) ? 0 : contents_store((struct graph_kernels){kernels->items, count});
    for (size_t i = 0; i < CAPTURE_STREAMS; i++)
        STORE(capture->streams[i], 0);
    atomic_fetch_sub(&captures_open, 1);
    PUBLISH(capture->taken, false);
    return contents;
}

graph_contents capture_end(uint32_t stream)
{
    if (follows_captured_collectives())
        WITH_STACK(captured_collectives_end, capture_of(stream));
    for (size_t i = 0; self.depth == 1 && i < CAPTURES; i++)
        if (ACQUIRE(captures[i].id) && LOAD(captures[i].streams[0]) == stream &&
            atomic_exchange(&captures[i].id, 0))
            return close_capture(&captures[i]);
    return 0;
}

static struct capture *capture_holding(uint32_t stream)
{
    for (struct capture *capture = captures; capture < captures + CAPTURES; capture++) {
        size_t count = ACQUIRE(capture->id) ? LOAD(capture->stream_count) : 0;
        for (size_t i = 0; i < count && i < CAPTURE_STREAMS; i++)
            if (LOAD(capture->streams[i]) == stream)
                return capture;
    }
    return NULL;
}

capture_id capture_of(uint32_t stream)
{
    struct capture *capture = capture_holding(stream);
    return capture ? LOAD(capture->id) : 0;
}

void capture_join(capture_id id, uint32_t stream)
{
    for (struct capture *capture = captures; capture < captures + CAPTURES; capture++) {
        if (ACQUIRE(capture->id) != id)
            continue;
        uint32_t index = atomic_fetch_add(&capture->stream_count, 1);
        if (index < CAPTURE_STREAMS)
            STORE(capture->streams[index], stream);
        else
            STORE(capture->has_gap, true);
    }
}

/*
 * A thread seldom launches outside its own capture, so its stream may have joined unseen. The
 * launch then counts both ways: as made, and as missing from the graph.
 */
static struct capture *capture_of_launch(uint32_t stream)
{
    struct capture *capture = capture_holding(stream);
    for (size_t i = 0; !capture && i < CAPTURES; i++)
        if (ACQUIRE(captures[i].id) && LOAD(captures[i].tid) == self.tid)
            STORE(captures[i].has_gap, true);
    return capture;
}

static bool add_kernel(struct capture *capture, struct graph_kernel kernel)
{
    struct captured_kernels *kernels = &captured[capture - captures];
    uint64_t hash = hash_bytes(1, &kernel, sizeof kernel), key = hash | 1;
    for (size_t probe = 0; probe < KERNEL_PROBES; probe++) {
        size_t at = (hash + probe) % KERNEL_SLOTS;
        uint64_t present = 0;
        if (atomic_compare_exchange_strong(&kernels->slots[at].key, &present, key)) {
            uint32_t index = atomic_fetch_add(&capture->kernel_count, 1);
            if (index >= CAPTURE_KERNELS)
                return false;
            kernels->items[index] = kernel;
            kernels->slot_of[index] = (uint16_t)at;
        } else if (present != key) {
            continue;
        }
        atomic_fetch_add(&kernels->slots[at].count, 1);
        return true;
    }
    return false;
}

bool capture_takes_kernel(uint32_t stream, live_text kernel, live_position python, int64_t limit)
{
    struct capture *capture = capture_of_launch(stream);
    if (capture && !LOAD(capture->has_gap) &&
        !add_kernel(capture, (struct graph_kernel){kernel, python, limit, 0}))
        STORE(capture->has_gap, true);
    return capture;
}

bool capture_takes_graph(uint32_t stream, const void *executable)
{
    struct capture *capture = capture_of_launch(stream);
    if (capture)
        STORE(capture->has_gap, true);
    if (capture && follows_captured_collectives())
        WITH_STACK(captured_collectives_nest, LOAD(capture->id), executable);
    return capture;
}

bool thread_is_capturing(void)
{
    for (size_t i = 0; i < CAPTURES; i++)
        if (ACQUIRE(captures[i].id) && LOAD(captures[i].tid) == self.tid)
            return true;
    return false;
}

void captures_note_gap(void)
{
    for (size_t i = 0; LOAD(captures_open) && i < CAPTURES; i++)
        STORE(captures[i].has_gap, true);
}

void captures_reset(void)
{
    for (size_t i = 0; i < CAPTURES; i++)
        if (LOAD(captures[i].taken)) {
            memset((void *)&captures[i], 0, sizeof captures[i]);
            memset((void *)captured[i].slots, 0, sizeof captured[i].slots);
        }
    STORE(captures_open, 0);
}
