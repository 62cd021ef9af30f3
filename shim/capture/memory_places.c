#include "shim/capture/memory_places.h"

#include "common/cpython_layout.h"
#include "shim/base/guest.h"
#include "shim/capture/memory_stack.h"
#include "shim/capture/modules.h"
#include "shim/capture/native_callers.h"
#include "shim/trace/lock.h"

enum {
    SLOT_BITS = 14,
    PROBES = 8,
    /* Past so many, as under deep recursion, examining stacks must not slow the job. */
    FREELY_EXAMINED = 1 << 15,
    ALLOCATIONS_FOR_EACH_MORE = 4096,
};

union answer {
    uint64_t word;
    struct memory_place place;
};

/* A key is stored XORed with its answer, so a torn pair misses. Writers hold the session's lock. */
static struct known_stack {
    _Atomic uint64_t check, answer;
} known[(1 << SLOT_BITS) + PROBES];

/* Copies on a page or two, since each of those would be on its own. A new stack empties its place.
 */
static alignas(64) struct known_stack recent[4096 / sizeof *known];

static _Atomic uint64_t examined;

/* Where replicas were last prepared. If several threads do that, nobody's line is sure. */
static struct {
    struct thread *_Atomic thread;
    _Atomic bool several;
    _Atomic uint16_t line;
} replicating;

enum subject {
    OF_PYTHON,
    OF_BACKWARD,
    OF_NATIVE,
};

HOT struct known_stack *slots_of(uint64_t key)
{
    return &known[key >> (64 - SLOT_BITS)];
}

static void remember(uint64_t key, union answer answer)
{
    struct known_stack *slots = slots_of(key), *slot = slots;
    while (slot < slots + PROBES && LOAD(slot->answer))
        slot++;
    if (slot == slots + PROBES)
        slot = slots + LOAD(examined) % PROBES;
    PUBLISH(slot->answer, answer.word);
    PUBLISH(slot->check, key ^ answer.word);
}

static uint16_t line_for(unsigned table, uint64_t key, const struct line_frames *frames)
{
    uint16_t line = line_find(table, key);
    return line ? line : line_add(table, key, frames);
}

static struct memory_place backward_place(unsigned table, live_position caller)
{
    const struct live_python_stack *stack = intern_at(caller);
    struct line_frames frames = {.flags = LINE_BACKWARD, .count = stack ? stack->count : 0};
    for (size_t i = 0; i < frames.count; i++)
        frames.items[i] = (struct live_frame){stack->frames[i].file, stack->frames[i].function,
                                              stack->frames[i].line};
    uint64_t key = hash_bytes('B', frames.items, frames.count * sizeof *frames.items);
    return (struct memory_place){.line = line_for(table, key, &frames), .kind = SITE_BACKWARD};
}

static struct memory_place native_place(unsigned table, const struct native_callers *callers)
{
    struct line_frames frames = {.flags = LINE_NATIVE};
    if (callers->count)
        modules_refresh();
    for (size_t i = 0; i < callers->count && i < LIVE_LINE_FRAMES; i++) {
        const struct module *module = module_at(callers->addresses[i]);
        if (module)
            frames.items[frames.count++] =
                (struct live_frame){intern_text(module->path), intern_text(module->build_id),
                                    (uint32_t)(callers->addresses[i] - module->bias)};
    }
    uint64_t key = hash_bytes('N', frames.items, frames.count * sizeof *frames.items);
    /* A library's own threads must leave room for the job's Python lines. */
    bool yields = LOAD(interpreter.layout) && lines_are_scarce();
    return (struct memory_place){.line =
                                     yields ? line_find(table, key) : line_for(table, key, &frames),
                                 .site = frames.count ? site_for(key) : 0,
                                 .kind = SITE_PLAIN};
}

static uint64_t examine(unsigned table, uint64_t key, enum subject subject, uintptr_t detail)
{
    GUEST_SCOPE;
    SESSION_LOCKED;
    union answer answer = {.place = subject == OF_PYTHON
                                        ? memory_stack_examine(table, python_thread_state(), detail)
                                    : subject == OF_BACKWARD ? backward_place(table, detail)
                                                             : native_place(table, (void *)detail)};
    if (!answer.place.line)
        answer.place.line = LOAD(table_states[table].other);
    remember(key, answer);
    INCREMENT(examined);
    return answer.word;
}

static COLD uint64_t examine_if_affordable(unsigned table, uint64_t key, enum subject subject,
                                           uintptr_t detail)
{
    static _Atomic uint64_t refused;
    if (LOAD(examined) >= FREELY_EXAMINED &&
        atomic_fetch_add(&refused, 1) % ALLOCATIONS_FOR_EACH_MORE)
        return (union answer){.place = {.line = LOAD(table_states[table].other)}}.word;
    return WITH_STACK(examine, table, key, subject, detail);
}

/* 0 if the slot is another key's. */
HOT uint64_t answer_in(struct known_stack *slot, uint64_t key)
{
    uint64_t answer = ACQUIRE(slot->answer);
    return likely((LOAD(slot->check) ^ answer) == key) ? answer : 0;
}

static __attribute__((noinline)) uint64_t search(unsigned table, uint64_t key, enum subject subject,
                                                 uintptr_t detail)
{
    struct known_stack *copy = &recent[key % COUNT_OF(recent)];
    for (size_t probe = 0; probe < PROBES; probe++) {
        uint64_t answer = answer_in(slots_of(key) + probe, key);
        if (!answer)
            continue;
        if (!LOAD(copy->answer)) {
            PUBLISH(copy->answer, answer);
            PUBLISH(copy->check, key ^ answer);
        }
        return answer;
    }
    STORE(copy->answer, 0);
    return examine_if_affordable(table, key, subject, detail);
}

HOT struct memory_place look_up(unsigned table, uint64_t print, enum subject subject,
                                uintptr_t detail)
{
    uint64_t key = hash_mix(print, (uint64_t)(table * 4 + subject + 1) << 56 | table);
    uint64_t answer = answer_in(&recent[key % COUNT_OF(recent)], key);
    return (union answer){likely(answer) ? answer : search(table, key, subject, detail)}.place;
}

static COLD struct memory_place among_replicas(unsigned table, uint64_t print,
                                               struct memory_place place)
{
    if (place.replicas == REPLICAS_PREPARED) {
        const struct thread *last = atomic_exchange(&replicating.thread, &self);
        if (last && last != &self)
            STORE(replicating.several, true);
        STORE(replicating.line, place.line);
        return place;
    }
    uint16_t line = LOAD(replicating.several) ? 0 : LOAD(replicating.line);
    return line ? look_up(table, hash_mix(print, line), OF_PYTHON, line) : place;
}

/* Out of line, so that a tensor's path does not pay for its frame. */
static __attribute__((noinline)) struct memory_place look_up_native(unsigned table, bool in_call)
{
    struct native_callers callers;
    callers.count = 0;
    uint64_t print = in_call ? native_callers_find(&callers, self.caller, self.callers_frame) : 0;
    return look_up(table, print, OF_NATIVE, (uintptr_t)&callers);
}

OFTEN_RUN struct memory_place memory_place_of(unsigned table, bool in_call)
{
    uintptr_t state = self.backward_role == BACKWARD_WORKER ? 0 : python_thread_state();
    const struct cpython_layout *layout = LOAD(interpreter.layout);
    uint64_t print = state ? cpython_fingerprint(layout, state) : 0;
    if (likely(print)) {
        struct memory_place place = look_up(table, print, OF_PYTHON, 0);
        if (unlikely(place.short_lived) && !layout->code_version) {
            print = cpython_stack_hash(layout, state, SIZE_MAX);
            place = look_up(table, print, OF_PYTHON, 0);
        }
        return unlikely(place.replicas) ? among_replicas(table, print, place) : place;
    }
    if (state)
        backward_note_frameless_thread();
    if (self.backward_role != BACKWARD_WORKER)
        return look_up_native(table, in_call);
    live_position position = backward_sole_caller();
    return look_up(table, position, OF_BACKWARD, position);
}

void memory_places_reset(void)
{
    memset((void *)known, 0, sizeof known);
    memset((void *)recent, 0, sizeof recent);
    memset((void *)&replicating, 0, sizeof replicating);
    STORE(examined, 0);
}
