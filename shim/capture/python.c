#include "shim/capture/python.h"

#include <stdio.h>
#include <stdlib.h>

#include "shim/base/peek.h"
#include "shim/base/settings.h"
#include "shim/bind/loader.h"
#include "shim/trace/json.h"

enum {
    DEEPEST_STACK = 1024, /* beyond Python's own limit on recursion */
    /* Of a position that leads to backward(), this many frames are left for that call. */
    BACKWARD_CALLER_FRAMES = 3,
};

/* A word of these follows a position's frames in the pool, where readers do not look. */
enum position_flag {
    CALLS_ENGINE = 1,
    IN_BACKWARD = 2,
};

_Static_assert((int)CPYTHON_POSITION_FRAMES == LIVE_POSITION_FRAMES, "a position is stored whole");

OFTEN_READ struct interpreter interpreter;
struct cpython_memo python_memo;
static _Atomic bool unknown;

/* Code objects that are not autograd's. Those are made at import, so none takes a freed one's
 * place. */
static _Atomic uintptr_t plain_codes[256];

/* By slot in the live state. The tid shows whether the slot is still that thread's. */
static struct {
    _Atomic uintptr_t state;
    _Atomic int tid;
} known_threads[LIVE_THREADS];

static void *interpreter_symbol(const char *name)
{
    return loader_symbol(RTLD_DEFAULT, name);
}

bool python_read_own(void *unused, uintptr_t address, void *into, size_t size)
{
    (void)unused;
    return address && memcpy(into, (const void *)address, size);
}

static bool read_safely(void *memory, uintptr_t address, void *into, size_t size)
{
    return peek(*(int *)memory, address, into, size);
}

static void read_file_name(uintptr_t code, struct python_file *into)
{
    struct cpython_reader reader = {LOAD(interpreter.layout), python_read_own, NULL};
    struct cpython_frame frame;
    if (cpython_describe(&reader, (struct cpython_place){code, 0}, &frame))
        *into = python_file_of(frame.file);
}

static struct python_file look_up_file(uintptr_t code)
{
    struct python_file file = {0};
    WITH_STACK(read_file_name, code, &file);
    return file;
}

void python_prepare(void)
{
    static atomic_flag examined;
    static _Atomic bool found;
    const char *(*get_version)(void) = LOAD(found) ? NULL : interpreter_symbol("Py_GetVersion");
    if (!get_version || atomic_flag_test_and_set(&examined))
        return;
    STORE(found, true);
    if (!settings_python_layer())
        return;
    char *end;
    int major = (int)strtol(get_version(), &end, 10);
    int minor = *end == '.' ? (int)strtol(end + 1, NULL, 10) : 0;
    bool free_threaded = strstr(end, "free-threading") != NULL;
    interpreter.this_thread_state = interpreter_symbol("PyGILState_GetThisThreadState");
    if (!(interpreter.is_finalizing = interpreter_symbol("Py_IsFinalizing")))
        interpreter.is_finalizing = interpreter_symbol("_Py_IsFinalizing");
    /* A debug build may put more in front of every object. */
    bool debug_build = interpreter_symbol("_Py_RefTotal") ||
                       interpreter_symbol("_Py_NegativeRefcount") ||
                       (minor < 13 && interpreter_symbol("_Py_ForgetReference"));
    const struct cpython_layout *layout = cpython_layout_for(major, minor, free_threaded);
    if (!layout || debug_build || !interpreter.this_thread_state || !interpreter.is_finalizing) {
        STORE(unknown, true);
        return;
    }
    snprintf(interpreter.version, sizeof interpreter.version, "%u.%u", major % 10u, minor % 100u);
    python_memo.look_up = look_up_file;
    PUBLISH(interpreter.layout, layout);
}

bool python_is_unknown(void)
{
    return LOAD(unknown);
}

static COLD void note_thread(uintptr_t thread_state)
{
    size_t slot = ((uintptr_t)self.slot - (uintptr_t)live->threads) / sizeof *self.slot;
    self.python_state = thread_state;
    if (slot < LIVE_THREADS) {
        STORE(known_threads[slot].state, thread_state);
        STORE(known_threads[slot].tid, self.tid);
    }
}

bool python_runs_backward(const char *file, const char *function)
{
    return (strcmp(function, "backward") == 0 || strcmp(function, "grad") == 0 ||
            strcmp(function, "_engine_run_backward") == 0) &&
           python_file_of(file).origin == ORIGIN_AUTOGRAD;
}

static uint32_t flags_of(live_position position)
{
    const struct live_python_stack *stack = intern_at(position);
    uint32_t flags = 0;
    if (stack)
        memcpy(&flags, stack->frames + stack->count, sizeof flags);
    return flags;
}

/* Where there is too little room, the caller's innermost frames go, which are PyTorch's. */
static void add_backward_caller(struct live_python_stack *stack,
                                const struct live_python_stack *caller)
{
    uint32_t own_limit = LIVE_POSITION_FRAMES - BACKWARD_CALLER_FRAMES;
    if (stack->count > own_limit) {
        stack->frames[own_limit - 1] = stack->frames[stack->count - 1];
        stack->count = own_limit;
    }
    uint32_t room = LIVE_POSITION_FRAMES - stack->count;
    for (uint32_t i = caller->count > room ? caller->count - room : 0; i < caller->count; i++)
        stack->frames[stack->count++] = caller->frames[i];
}

static COLD live_position new_position(uintptr_t thread_state, uint64_t key, bool in_backward,
                                       live_position backward_caller)
{
    struct cpython_reader reader = {LOAD(interpreter.layout), python_read_own, NULL};
    struct cpython_place places[CPYTHON_POSITION_FRAMES];
    struct {
        struct live_python_stack stack;
        uint32_t room_for_flags;
    } stored = {0};
    struct live_python_stack *stack = &stored.stack;
    uint32_t flags = in_backward ? IN_BACKWARD : 0;
    size_t depth = cpython_position(reader.layout, thread_state, &python_memo, places);
    for (size_t i = 0; i < depth; i++) {
        struct cpython_frame frame;
        if (!cpython_describe(&reader, places[i], &frame))
            return intern_set(key, 0);
        live_text file = intern_text(frame.file), function = intern_text(frame.function);
        if (!file || !function)
            return intern_set(key, 0);
        if (i == 0 && python_runs_backward(frame.file, frame.function))
            flags |= CALLS_ENGINE;
        stack->frames[stack->count++] = (struct live_python_frame){file, function, frame.line};
    }
    if (backward_caller)
        add_backward_caller(stack, intern_at(backward_caller));
    size_t size = offsetof(struct live_python_stack, frames) + stack->count * sizeof *stack->frames;
    memcpy((char *)&stored + size, &flags, sizeof flags);
    return intern_set(key, intern_bytes(&stored, size + sizeof flags));
}

HOT live_position position_for(uintptr_t thread_state, uint64_t key, bool in_backward,
                               live_position backward_caller)
{
    uint32_t position = intern_find_recent(key);
    return likely(position != INTERN_ABSENT)
               ? position
               : (live_position)WITH_STACK(new_position, thread_state, key, in_backward,
                                           backward_caller);
}

static size_t backward_calls_open(uintptr_t thread_state)
{
    return self.backward_role == BACKWARD_CALLER
               ? cpython_frames_running(LOAD(interpreter.layout), thread_state, self.backward.code)
               : 0;
}

static __attribute__((noinline)) void update_backward_role(uintptr_t thread_state, bool has_frames)
{
    if (self.backward_role == BACKWARD_CALLER && !backward_calls_open(thread_state))
        backward_leave();
    else if (!has_frames)
        backward_note_frameless_thread();
}

OFTEN_RUN live_position python_position(void)
{
    uintptr_t state = python_thread_state();
    if (!state)
        return 0;
    if (unlikely(state != self.python_state))
        note_thread(state);
    uint64_t key = cpython_position_hash(LOAD(interpreter.layout), state, &python_memo);
    if (unlikely(self.backward_role == BACKWARD_CALLER || (!key && !self.backward_role)))
        update_backward_role(state, key);
    live_position caller = 0;
    if (self.backward_role) {
        caller = self.backward_role == BACKWARD_WORKER ? backward_sole_caller() : 0;
        key = hash_mix(hash_mix(key, 'B'), caller);
    }
    return likely(key) ? position_for(state, key, self.backward_role, caller) : 0;
}

static __attribute__((noinline)) void note_autograd_frame(uintptr_t thread_state, uintptr_t code)
{
    if (!self.slot)
        WITH_STACK(thread_begin);
    live_position position = python_position();
    /* After a backward() that a hook calls on this thread, the outer pass goes on. */
    if (!code || backward_calls_open(thread_state) > 1)
        return;
    /* With no room for its position it may be a caller, and then no other's line is sure. */
    if (!position || flags_of(position) & CALLS_ENGINE)
        backward_enter(position, code);
}

static __attribute__((noinline)) bool learn_if_plain(uintptr_t code, _Atomic uintptr_t *known)
{
    if (cpython_code_is_from(LOAD(interpreter.layout), code, &python_memo, ORIGIN_AUTOGRAD))
        return false;
    STORE(*known, code);
    return true;
}

OFTEN_RUN void python_look_for_backward(void)
{
    uintptr_t state = python_thread_state();
    if (!state)
        return;
    uintptr_t code = cpython_innermost_code(LOAD(interpreter.layout), state);
    _Atomic uintptr_t *known = &plain_codes[hash_mix(0, code) % COUNT_OF(plain_codes)];
    bool plain = likely(LOAD(*known) == code) || learn_if_plain(code, known);
    if (unlikely(!plain || self.backward_role))
        note_autograd_frame(state, plain ? 0 : code);
}

static bool is_other_python_thread(size_t slot)
{
    int tid = LOAD(live->threads[slot].tid);
    return tid && tid != self.tid && tid == LOAD(known_threads[slot].tid);
}

/*
 * For a PyTorch that backward.h hears nothing from. backward() launches a kernel for the first
 * gradient, so that is its thread's last position.
 */
static live_position first_gradient_position(void)
{
    live_position found = 0;
    for (size_t slot = 0, used = threads_slots_used(); slot < used; slot++) {
        live_position position = is_other_python_thread(slot) ? live->threads[slot].python : 0;
        const struct live_python_stack *stack = intern_at(position);
        for (size_t i = 0; stack && i < stack->count; i++) {
            if (!python_runs_backward(intern_at(stack->frames[i].file),
                                      intern_at(stack->frames[i].function)))
                continue;
            if (found)
                return 0;
            found = position;
            break;
        }
    }
    return found;
}

static live_position brief_position(void)
{
    live_position position = python_position();
    const struct live_python_stack *stack = intern_at(position);
    bool has_frames = cpython_stack_hash(LOAD(interpreter.layout), python_thread_state(), 1);
    return has_frames || (stack && stack->count) ? position : first_gradient_position();
}

uint64_t python_stack_hash(void)
{
    const struct cpython_layout *layout = ACQUIRE(interpreter.layout);
    if (!layout)
        return 0;
    return cpython_stack_hash(layout, python_thread_state(), PYTHON_FRAMES) + brief_position();
}

static void write_frame(const char *file, int64_t line, const char *function)
{
    json_open_object(NULL);
    json_text("file", file);
    json_known("line", line > 0 ? line : UNKNOWN);
    json_text("function", function);
    json_close_object();
}

/* What has been written of a stack, which may be made of two threads' frames. */
struct written {
    size_t count;
    uint8_t package;
};

/* The last places are for frames that may be the user's, however far out they are. */
static bool deserves_place(const struct written *written, struct python_file file)
{
    return written->count < PYTHON_FRAMES - CPYTHON_POSITION_FRAMES ||
           (file.origin == ORIGIN_PACKAGE
                ? file.package != written->package
                : file.origin == ORIGIN_USER || file.origin == ORIGIN_COMMAND);
}

static void write_frames(const struct cpython_reader *reader, uintptr_t thread_state,
                         struct written *written)
{
    static struct cpython_place places[DEEPEST_STACK];
    static struct cpython_frame frame;
    size_t depth = cpython_walk(reader, thread_state, places, COUNT_OF(places));
    for (size_t i = 0; i < depth && written->count < PYTHON_FRAMES && json_has_room() &&
                       cpython_describe(reader, places[i], &frame);
         i++) {
        struct python_file file = python_file_of(frame.file);
        if (depth + written->count > PYTHON_FRAMES + i && !deserves_place(written, file))
            continue;
        write_frame(frame.file, frame.line, frame.function);
        written->count++;
        if (file.origin == ORIGIN_PACKAGE)
            written->package = file.package;
    }
}

/* UNKNOWN if several threads wait in backward(), since the line could be the wrong one. */
static int waiter_slot(const struct cpython_reader *reader)
{
    int waiters = 0, waiter = UNKNOWN;
    for (size_t slot = 0, used = threads_slots_used(); slot < used; slot++) {
        struct cpython_place innermost;
        struct cpython_frame frame;
        if (is_other_python_thread(slot) &&
            cpython_walk(reader, LOAD(known_threads[slot].state), &innermost, 1) &&
            cpython_describe(reader, innermost, &frame) &&
            python_runs_backward(frame.file, frame.function)) {
            waiter = (int)slot;
            waiters++;
        }
    }
    return waiters == 1 ? waiter : UNKNOWN;
}

void python_write_stack(void)
{
    const struct cpython_layout *layout = ACQUIRE(interpreter.layout);
    if (!layout)
        return;
    uintptr_t state = python_thread_state();
    bool has_frames = cpython_stack_hash(layout, state, 1);
    bool has_waiter = !has_frames || self.backward_role == BACKWARD_WORKER;
    int memory = has_waiter ? peek_open() : -1;
    struct cpython_reader own = {layout, python_read_own, NULL},
                          other = {layout, read_safely, &memory};
    int waiter = has_waiter ? waiter_slot(&other) : UNKNOWN;
    if (has_frames || waiter != UNKNOWN) {
        struct written written = {0};
        json_open_list("python");
        write_frames(&own, state, &written);
        if (waiter != UNKNOWN)
            write_frames(&other, LOAD(known_threads[waiter].state), &written);
        json_close_list();
    }
    if (waiter != UNKNOWN)
        json_number("python_tid", LOAD(known_threads[waiter].tid));
    peek_close(memory);
}

static void write_stored_frames(const struct live_python_stack *stack)
{
    json_open_list("python");
    for (size_t i = 0; stack && i < stack->count && i < LIVE_POSITION_FRAMES; i++)
        write_frame(intern_at(stack->frames[i].file), stack->frames[i].line,
                    intern_at(stack->frames[i].function));
    json_close_list();
}

void python_write_position(live_position position)
{
    const struct live_python_stack *stack = intern_at(position);
    if (stack && stack->count)
        write_stored_frames(stack);
    if (stack)
        json_boolean("backward", flags_of(position) & IN_BACKWARD);
}

/* An empty list is written too, so that the first occurrence's stack is not taken for this one's.
 */
void python_write_brief_stack(void)
{
    write_stored_frames(ACQUIRE(interpreter.layout) ? intern_at(brief_position()) : NULL);
}
