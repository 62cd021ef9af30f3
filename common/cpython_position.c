#include "common/cpython_position.h"

#include "common/cpython_steps.h"

enum {
    INNERMOST_KEPT = 2,
    USER_FRAMES_KEPT = 3,
    FIRST_BLOCK_FRAMES = 8, /* enough for a layer that is called from the user's line */
    BLOCK_FRAMES = 16,
    LOOK_FURTHER = 0, /* the answer for inner frames that do not decide the position */
    FILE_BITS = 16,   /* of a slot, below the high bits of its key */

    GRAPH_CODE = ORIGIN_BIT(GENERATED) | ORIGIN_BIT(INDUCTOR),
    INSTALLED = ORIGIN_BIT(LIBRARY) | ORIGIN_BIT(PACKAGE),
    USERS = ORIGIN_BIT(USER) | ORIGIN_BIT(COMMAND),
    /* Whose code is taken never to be freed. */
    LASTING = ORIGIN_BIT(FRAMEWORK) | ORIGIN_BIT(AUTOGRAD) | ORIGIN_BIT(DYNAMO) |
              ORIGIN_BIT(COMPILER) | ORIGIN_BIT(SPAWNER) | ORIGIN_BIT(LIBRARY),
    OUTER_FRAMES = INSTALLED | USERS | ORIGIN_BIT(UNNAMED) | ORIGIN_BIT(SPAWNER),
};

STEP uint64_t rotated(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static __attribute__((noinline, cold)) uint64_t hash_of_table(uintptr_t table, uint64_t size)
{
    uint64_t hash = 0;
    for (uint64_t at = 0; at + 8 < size && at < 512; at += 8)
        hash = rotated(hash, 11) + load(NULL, table + at, 8);
    return hash;
}

/*
 * What tells a code object from an earlier one at its address. From 3.12 each has a serial number.
 * Before that, its strings can come back at their old addresses too, so their contents are sampled:
 * the hash of the (interned) name, and the ends of the file name and of the line table. Where the
 * contents are short, those loads take in bytes of the object's own header.
 */
STEP uint64_t identity_of(const struct cpython_layout *layout, uintptr_t code)
{
    if (layout->code_version)
        return load(NULL, code + layout->code_version, 4) << 32;
    uintptr_t file = load(NULL, code + layout->code_file, 8);
    uintptr_t name = load(NULL, code + layout->code_name, 8);
    uintptr_t lines = load(NULL, code + layout->code_lines, 8);
    uintptr_t table = lines + layout->object_header + CPYTHON_BYTES_DATA;
    uint64_t size = load(NULL, lines + layout->object_header, 8);
    uint64_t identity = load(NULL, name + layout->object_header + CPYTHON_OBJECT_HASH, 8) +
                        (load(NULL, code + layout->code_first_line, 4) << 44) +
                        rotated(load(NULL, table + size - 8, 8), 19);

    uint64_t length = load(NULL, file + layout->object_header, 8);
    uint64_t flags = load(NULL, file + layout->object_header + CPYTHON_STRING_FLAGS, 1) >>
                     layout->string_flags_shift;
    uint64_t plain = CPYTHON_STRING_COMPACT | CPYTHON_STRING_ASCII;
    if (__builtin_expect((flags & plain) == plain, 1)) {
        identity ^= load(NULL, file + layout->ascii_data + length - 8, 8);
        /* Made-up names such as <string> stand for any number of different sources. */
        if (load(NULL, file + layout->ascii_data, 1) == '<')
            identity += hash_of_table(table, size);
    } else if (flags & CPYTHON_STRING_COMPACT) {
        uint64_t bytes = length * (flags & CPYTHON_STRING_KIND);
        identity ^= load(NULL, file + layout->compact_data + bytes - 8, 8);
    }
    return identity + file;
}

STEP uint64_t hash_with(const struct cpython_layout *layout, uint64_t hash,
                        struct cpython_place place)
{
    uint64_t value = (place.code + place.instruction * UINT64_C(0x9e3779b97f4a7c15)) ^
                     identity_of(layout, place.code);
    return (rotated(hash, 29) ^ value) * UINT64_C(0xd6e8feb86659fd93);
}

STEP uint64_t finished(uint64_t hash, size_t count)
{
    hash ^= hash >> 32;
    return hash || !count ? hash : 1;
}

/* A freed name's address can come back for another, so its length and last bytes count too. */
STEP uint64_t key_of_file(const struct cpython_layout *layout, uintptr_t name)
{
    uint64_t key = name + load(NULL, name + layout->object_header, 8);
    uint64_t flags = load(NULL, name + layout->object_header + CPYTHON_STRING_FLAGS, 2);
    if (__builtin_expect(flags >> layout->string_flags_shift & CPYTHON_STRING_COMPACT, 1))
        key ^= load(NULL, key + layout->ascii_data - 8, 8);
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

static __attribute__((noinline, cold)) uint64_t find_or_add_file(struct cpython_memo *memo,
                                                                 uint64_t key, uintptr_t code)
{
    _Atomic uint64_t *slots = &memo->files[key >> (64 - CPYTHON_FILE_SLOT_BITS)];
    size_t probe = 0;
    for (; probe < CPYTHON_FILE_PROBES; probe++) {
        uint64_t slot = atomic_load_explicit(&slots[probe], memory_order_relaxed);
        if (!slot)
            break;
        if (!((slot ^ key) >> FILE_BITS))
            return slot;
    }
    /* In turns, so that two files in use do not keep replacing each other. */
    if (probe == CPYTHON_FILE_PROBES)
        probe = atomic_fetch_add(&memo->evictions, 1) % CPYTHON_FILE_PROBES;
    struct python_file file = memo->look_up(code);
    uint64_t slot = key >> FILE_BITS << FILE_BITS | (uint64_t)file.package << 8 | file.origin;
    atomic_store_explicit(&slots[probe], slot, memory_order_relaxed);
    return slot;
}

STEP struct python_file file_of(const struct cpython_layout *layout, struct cpython_memo *memo,
                                uintptr_t code)
{
    uint64_t key = key_of_file(layout, load(NULL, code + layout->code_file, 8));
    uint64_t slot = atomic_load_explicit(&memo->files[key >> (64 - CPYTHON_FILE_SLOT_BITS)],
                                         memory_order_relaxed);
    if (__builtin_expect((slot ^ key) >> FILE_BITS != 0, 0))
        slot = find_or_add_file(memo, key, code);
    return (struct python_file){(uint8_t)slot, (uint8_t)(slot >> 8)};
}

/* The code that this frame or the nearest of its callers runs; 0 if there is none. */
STEP uintptr_t nearest_code(const struct cpython_layout *layout, uintptr_t frame)
{
    uintptr_t code = 0;
    while (frame && !(code = code_of(layout, NULL, frame)))
        frame = caller_of(layout, NULL, frame);
    return code;
}

STEP bool is_called_by_compiler(const struct cpython_layout *layout, struct cpython_memo *memo,
                                uintptr_t frame)
{
    uintptr_t code = nearest_code(layout, caller_of(layout, NULL, frame));
    return code && origin_calls_generated_code(file_of(layout, memo, code).origin);
}

struct selection {
    struct cpython_place places[CPYTHON_POSITION_FRAMES];
    uintptr_t frames[CPYTHON_POSITION_FRAMES];
    uint64_t hash;
    size_t count;
    uintptr_t last_seen; /* no frame further out had a say; 0 if the stack's end did */
};

/* Once it is full, outer frames take turns in the last place. */
static void keep(const struct cpython_layout *layout, struct selection *selection, uintptr_t frame)
{
    struct cpython_place place;
    if (!place_of(layout, NULL, frame, &place))
        return;
    size_t last = CPYTHON_POSITION_FRAMES - 1,
           at = selection->count < last ? selection->count : last;
    selection->places[at] = place;
    selection->frames[at] = frame;
    selection->hash = hash_with(layout, selection->hash, place);
    selection->count++;
}

/* Gives the last frame that it looked at, or 0 at the stack's end. */
STEP uintptr_t keep_direct_callers(const struct cpython_layout *layout, struct cpython_memo *memo,
                                   struct selection *selection, uintptr_t frame, uintptr_t name)
{
    for (size_t left = USER_FRAMES_KEPT - 1; left && selection->count < CPYTHON_POSITION_FRAMES &&
                                             (frame = caller_of(layout, NULL, frame));) {
        uintptr_t code = code_of(layout, NULL, frame);
        if (!code)
            continue;
        if (load(NULL, code + layout->code_file, 8) != name &&
            !(1u << file_of(layout, memo, code).origin & USERS))
            break;
        keep(layout, selection, frame);
        left--;
    }
    return frame;
}

/* What a walk still looks for. */
struct search {
    unsigned wanted;  /* a bit for each origin */
    uint8_t package;  /* of the last installed file that was kept */
    bool in_compiled; /* between Dynamo's two frames, where a line is only a function's first */
};

/* Notes that a frame is kept. Gives true if it is the user's line. */
STEP bool advance(struct search *search, struct python_file file)
{
    unsigned origin = 1u << file.origin;
    if (origin & GRAPH_CODE) {
        search->wanted = (search->wanted & ~GRAPH_CODE) | ORIGIN_BIT(DYNAMO);
    } else if (origin & ORIGIN_BIT(DYNAMO)) {
        search->wanted = OUTER_FRAMES | (search->in_compiled ? 0 : ORIGIN_BIT(DYNAMO));
        search->in_compiled = !search->in_compiled;
        search->package = 0;
    } else if (search->in_compiled) {
        search->wanted = ORIGIN_BIT(DYNAMO);
    } else if (origin & INSTALLED) {
        search->wanted &= ~ORIGIN_BIT(LIBRARY);
        search->package = file.package;
    } else if (origin & USERS) {
        return true;
    } else {
        search->wanted &= origin & ORIGIN_BIT(SPAWNER) ? 0 : ~origin;
    }
    return false;
}

static struct selection select_frames(const struct cpython_layout *layout, uintptr_t thread_state,
                                      struct cpython_memo *memo)
{
    struct selection selection = {0};
    struct search search = {.wanted = OUTER_FRAMES | GRAPH_CODE};
    /* Deep stacks go back and forth between a few files, and these two need no second look. */
    uintptr_t passed = 0, passed_before = 0;
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame;
         frame = caller_of(layout, NULL, frame)) {
        uintptr_t code = code_of(layout, NULL, frame);
        if (!code)
            continue;
        uintptr_t name = load(NULL, code + layout->code_file, 8);
        if (name == passed || name == passed_before)
            continue;
        struct python_file file = file_of(layout, memo, code);
        bool wanted = search.wanted >> file.origin & 1 &&
                      !(file.origin == ORIGIN_PACKAGE && file.package == search.package);
        if (!wanted && selection.count >= INNERMOST_KEPT) {
            passed_before = passed;
            passed = name;
            continue;
        }
        if (file.origin == ORIGIN_UNNAMED && is_called_by_compiler(layout, memo, frame))
            continue;
        keep(layout, &selection, frame);
        if (!wanted)
            continue;
        if (advance(&search, file)) {
            selection.last_seen = keep_direct_callers(layout, memo, &selection, frame, name);
            break;
        }
        passed = passed_before = 0;
    }
    return selection;
}

size_t cpython_position(const struct cpython_layout *layout, uintptr_t thread_state,
                        struct cpython_memo *memo,
                        struct cpython_place places[CPYTHON_POSITION_FRAMES])
{
    struct selection selection = select_frames(layout, thread_state, memo);
    memcpy(places, selection.places, sizeof selection.places);
    return selection.count < CPYTHON_POSITION_FRAMES ? selection.count : CPYTHON_POSITION_FRAMES;
}

/* Returns what a step gives, from a copy of it that is compiled for this layout. */
#define RETURN_SPECIALISED(step, layout, ...)                                                      \
    switch ((layout)-cpython_layouts) {                                                            \
    case 1: /* the same offsets as the next */                                                     \
    case 2:                                                                                        \
        return step(&layouts[2], __VA_ARGS__);                                                     \
    case 3:                                                                                        \
        return step(&layouts[3], __VA_ARGS__);                                                     \
    case 4:                                                                                        \
        return step(&layouts[4], __VA_ARGS__);                                                     \
    case 5:                                                                                        \
        return step(&layouts[5], __VA_ARGS__);                                                     \
    case 6:                                                                                        \
        return step(&layouts[6], __VA_ARGS__);                                                     \
    case 7:                                                                                        \
    case 8: /* the same offsets as the last */                                                     \
        return step(&layouts[7], __VA_ARGS__);                                                     \
    default:                                                                                       \
        return step(layout, __VA_ARGS__);                                                          \
    }

/* From 3.11 the instruction is an address within the code object, and so stands for both. */
STEP uint64_t word_for_place(const struct cpython_layout *layout, uintptr_t frame)
{
    return layout->minor >= 11 ? load(NULL, frame + layout->frame_instruction, 8)
                               : code_of(layout, NULL, frame) +
                                     (load(NULL, frame + layout->frame_instruction, 4) << 44);
}

/*
 * Choosing among frames reads their code objects and file names, which have long left the caches. A
 * fingerprint of a block needs only the frames, and finds the choice that was made before.
 */
struct block {
    uintptr_t frames[BLOCK_FRAMES];
    size_t count;
};

/* Takes the next block, or the first if `block` is empty, and moves `frame` past it. */
STEP uint64_t add_block(const struct cpython_layout *layout, uint64_t print, uintptr_t *frame,
                        struct block *block)
{
    size_t count = 0, most = block->count ? BLOCK_FRAMES : FIRST_BLOCK_FRAMES;
    do {
        block->frames[count++] = *frame;
        print = (print ^ word_for_place(layout, *frame)) * UINT64_C(0xd6e8feb86659fd93);
    } while ((*frame = caller_of(layout, NULL, *frame)) && count < most);
    block->count = count;
    return *frame ? print : ~print;
}

/* An answer's low bits mark the frames whose code may since have been freed and replaced. */
STEP uint64_t add_identities(const struct cpython_layout *layout, uint64_t print,
                             const struct block *block, uint64_t answer)
{
    /* A branch for each frame lets the processor read on before it has the answer. */
    uintptr_t last = 0;
    const uintptr_t *frame = block->frames;
    for (unsigned marks = answer & ((1u << block->count) - 1); marks; marks >>= 1, frame++) {
        uintptr_t code = marks & 1 ? code_of(layout, NULL, *frame) : 0;
        if (code && code != last) {
            last = code;
            print = rotated(print, 29) +
                    (code + identity_of(layout, code)) * UINT64_C(0xd6e8feb86659fd93);
        }
    }
    return print;
}

STEP struct cpython_known_stack *known_stack(struct cpython_memo *memo, uint64_t print)
{
    size_t mask = atomic_load_explicit(&memo->stack_mask, memory_order_relaxed);
    return &memo->stacks[print >> (64 - CPYTHON_STACK_SLOT_BITS) & mask];
}

/* Stacks that keep displacing each other are learned again and again, and so make room too. */
static void make_room_for_stack(struct cpython_memo *memo)
{
    uint32_t learned = atomic_fetch_add_explicit(&memo->stacks_learned, 1, memory_order_relaxed);
    uint32_t mask = atomic_load_explicit(&memo->stack_mask, memory_order_relaxed);
    if (learned >= mask / 2 && mask < (1 << CPYTHON_STACK_SLOT_BITS) - 1)
        atomic_store_explicit(&memo->stack_mask, mask * 2 + 1, memory_order_relaxed);
}

STEP uint64_t hash_in(uint64_t answer)
{
    return (answer >> BLOCK_FRAMES) * UINT64_C(0x9e3779b97f4a7c15);
}

static bool may_be_replaced(const struct cpython_layout *layout, struct cpython_memo *memo,
                            const struct selection *selection, uintptr_t frame)
{
    for (size_t i = 0; i < CPYTHON_POSITION_FRAMES; i++)
        if (selection->frames[i] == frame)
            return !(1u << file_of(layout, memo, selection->places[i].code).origin & LASTING);
    return false;
}

static __attribute__((noinline, cold)) uint64_t
learn_stack(const struct cpython_layout *layout, uintptr_t thread_state, struct cpython_memo *memo)
{
    struct selection selection = select_frames(layout, thread_state, memo);
    uint64_t found = selection.count ? (selection.hash >> BLOCK_FRAMES | 1) << BLOCK_FRAMES : 0;
    uint64_t print = 1;
    struct block block;
    block.count = 0;
    bool decided = false;
    make_room_for_stack(memo);
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame && !decided;) {
        uint64_t answer = LOOK_FURTHER;
        print = add_block(layout, print, &frame, &block);
        for (size_t i = 0; i < block.count; i++) {
            decided |= block.frames[i] == selection.last_seen;
            answer |= (uint64_t)may_be_replaced(layout, memo, &selection, block.frames[i]) << i;
        }
        if (decided || !frame)
            answer |= found;
        struct cpython_known_stack *known = known_stack(memo, print);
        print = add_identities(layout, print, &block, answer);
        atomic_store_explicit(&known->answer, answer, memory_order_relaxed);
        atomic_store_explicit(&known->check, print ^ answer, memory_order_relaxed);
    }
    return hash_in(found);
}

STEP uint64_t hash_position(const struct cpython_layout *layout, uintptr_t thread_state,
                            struct cpython_memo *memo, const struct cpython_layout *original)
{
    uint64_t print = 1;
    struct block block;
    block.count = 0;
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame;) {
        print = add_block(layout, print, &frame, &block);
        struct cpython_known_stack *known = known_stack(memo, print);
        uint64_t answer = atomic_load_explicit(&known->answer, memory_order_relaxed);
        print = add_identities(layout, print, &block, answer);
        if ((atomic_load_explicit(&known->check, memory_order_relaxed) ^ answer) != print)
            return learn_stack(original, thread_state, memo);
        if (answer >> BLOCK_FRAMES != LOOK_FURTHER)
            return hash_in(answer);
    }
    return 0;
}

__attribute__((hot)) uint64_t cpython_position_hash(const struct cpython_layout *layout,
                                                    uintptr_t thread_state,
                                                    struct cpython_memo *memo)
{
    RETURN_SPECIALISED(hash_position, layout, thread_state, memo, layout);
}

uint64_t cpython_stack_hash(const struct cpython_layout *layout, uintptr_t thread_state,
                            size_t limit)
{
    struct selection selection = {0};
    for (uintptr_t frame = first_frame(layout, NULL, thread_state);
         frame && selection.count < limit; frame = caller_of(layout, NULL, frame))
        keep(layout, &selection, frame);
    return finished(selection.hash, selection.count);
}

STEP uint64_t fingerprint(const struct cpython_layout *layout, uintptr_t thread_state)
{
    uint64_t print = 0;
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame;
         frame = caller_of(layout, NULL, frame)) {
        uintptr_t code = code_of(layout, NULL, frame);
        if (layout->minor >= 12 && !code)
            continue;
        uint64_t identity = layout->code_version ? load(NULL, code + layout->code_version, 4)
                                                 : load(NULL, code + layout->code_first_line, 4);
        print = rotated(print, 23) +
                (word_for_place(layout, frame) ^ identity << 32) * UINT64_C(0xd6e8feb86659fd93);
    }
    return print;
}

__attribute__((hot)) uint64_t cpython_fingerprint(const struct cpython_layout *layout,
                                                  uintptr_t thread_state)
{
    RETURN_SPECIALISED(fingerprint, layout, thread_state);
}

STEP uintptr_t first_variable(const struct cpython_layout *layout, uintptr_t thread_state,
                              size_t depth)
{
    /* The variables end a frame. Before 3.11, a stack of 20 blocks lies in front of them. */
    size_t offset =
        layout->minor < 11 ? layout->frame_instruction + 256 : (layout->frame_owner + 8) / 8 * 8;
    struct cpython_place place;
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame;
         frame = caller_of(layout, NULL, frame))
        if (place_of(layout, NULL, frame, &place) && !--depth)
            return load(NULL, frame + offset, 8) & ~(uintptr_t)CPYTHON_REFERENCE_TAGS;
    return 0;
}

uintptr_t cpython_first_variable(const struct cpython_layout *layout, uintptr_t thread_state,
                                 size_t depth)
{
    RETURN_SPECIALISED(first_variable, layout, thread_state, depth);
}

__attribute__((hot)) uintptr_t cpython_innermost_code(const struct cpython_layout *layout,
                                                      uintptr_t thread_state)
{
    return nearest_code(layout, first_frame(layout, NULL, thread_state));
}

bool cpython_code_is_from(const struct cpython_layout *layout, uintptr_t code,
                          struct cpython_memo *memo, enum code_origin origin)
{
    return code && file_of(layout, memo, code).origin == origin;
}

size_t cpython_frames_running(const struct cpython_layout *layout, uintptr_t thread_state,
                              uintptr_t code)
{
    size_t count = 0;
    for (uintptr_t frame = first_frame(layout, NULL, thread_state); frame;
         frame = caller_of(layout, NULL, frame))
        count += code_of(layout, NULL, frame) == code;
    return count;
}
