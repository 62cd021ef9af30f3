#include "shim/state/tensors.h"

#include <sys/mman.h>

#include "shim/base/guest.h"
#include "shim/base/sort.h"
#include "shim/capture/memory_places.h"
#include "shim/state/allocations.h"

enum {
    FIRST_BITS = 10,
    MOST_BITS = 18,
    MOST_SLOTS = 5 << 16, /* of all devices */
    SMALL_BYTES = 256 << 10,
    LINE_BITS = 12,
    UNIT_BITS = __builtin_ctz(TENSOR_ALIGNMENT),
};

struct __attribute__((packed, aligned(4))) tensor {
    uint64_t address_and_line; /* 0 if the slot is empty */
    uint32_t units;
};

/*
 * Open addressing, guarded by the lock of the device's table. A map grows when it is three quarters
 * full. One that cannot has another eighth for large tensors, so that a crowd of small ones, such
 * as a long run's losses, does not hide them.
 */
static struct tensor_map {
    alignas(64) struct tensor *slots;
    unsigned bits;
    size_t count, room;
    size_t unlisted; /* tensors that found no room, and are counted as "other" */
    bool cannot_grow;
} maps[LIVE_DEVICES];

static _Atomic size_t slots_added;

static size_t slots_bytes(unsigned bits)
{
    return sizeof(struct tensor) << bits;
}

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

HOT size_t home_of(const struct tensor_map *map, uint64_t unit)
{
    return unit * UINT64_C(0x9e3779b97f4a7c15) >> (64 - map->bits);
}

/* The tensor's slot, or the empty one where it belongs. */
HOT size_t slot_of(const struct tensor_map *map, uint64_t unit)
{
    size_t at = home_of(map, unit), mask = ((size_t)1 << map->bits) - 1;
    while (map->slots[at].address_and_line && map->slots[at].address_and_line >> LINE_BITS != unit)
        at = (at + 1) & mask;
    return at;
}

static COLD bool grow(struct tensor_map *map)
{
    if (map->bits == MOST_BITS)
        return false;
    size_t added = map->slots ? (size_t)1 << map->bits : 0;
    if (added && atomic_fetch_add(&slots_added, added) + added > MOST_SLOTS) {
        atomic_fetch_sub(&slots_added, added);
        return false;
    }
    GUEST_SCOPE;
    struct tensor_map larger = *map;
    larger.bits = map->slots ? map->bits + 1 : FIRST_BITS;
    larger.room = ((size_t)3 << larger.bits) / 4;
    if (!(larger.slots = map_zeros(slots_bytes(larger.bits))))
        return false;
    for (size_t i = 0; map->slots && i < (size_t)1 << map->bits; i++)
        if (map->slots[i].address_and_line)
            larger.slots[slot_of(&larger, map->slots[i].address_and_line >> LINE_BITS)] =
                map->slots[i];
    if (map->slots)
        munmap(map->slots, slots_bytes(map->bits));
    *map = larger;
    return true;
}

static COLD bool make_room(struct tensor_map *map, int64_t bytes)
{
    if (!map->cannot_grow && grow(map))
        return true;
    map->cannot_grow = true;
    return bytes > SMALL_BYTES && map->count < map->room + map->room / 6;
}

HOT bool list(struct tensor_map *map, uintptr_t address, int64_t bytes, uint16_t line)
{
    uint64_t unit = address >> UNIT_BITS;
    if (unlikely((address | (uint64_t)bytes) % TENSOR_ALIGNMENT || unit >> (64 - LINE_BITS) ||
                 bytes >> (32 + UNIT_BITS) || (map->count >= map->room && !make_room(map, bytes))))
        return false;
    struct tensor *slot = &map->slots[slot_of(map, unit)];
    if (unlikely(slot->address_and_line)) /* its free went unseen, and the totals will show that */
        return false;
    *slot = (struct tensor){unit << LINE_BITS | line, (uint32_t)(bytes >> UNIT_BITS)};
    map->count++;
    return true;
}

/* Gives the tensor, which is empty if it was not there. Later ones move up to close the hole. */
HOT struct tensor unlist(struct tensor_map *map, uintptr_t address)
{
    if (unlikely(!map->slots || address % TENSOR_ALIGNMENT))
        return (struct tensor){0};
    size_t hole = slot_of(map, address >> UNIT_BITS), mask = ((size_t)1 << map->bits) - 1;
    struct tensor found = map->slots[hole];
    if (unlikely(!found.address_and_line))
        return found;
    for (size_t at = (hole + 1) & mask; map->slots[at].address_and_line; at = (at + 1) & mask) {
        size_t home = home_of(map, map->slots[at].address_and_line >> LINE_BITS);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].address_and_line = 0;
    map->count--;
    return found;
}

HOT void add(unsigned table, struct tensor_map *map, uintptr_t address, int64_t bytes,
             struct memory_place place)
{
    if (unlikely(!list(map, address, bytes, place.line))) {
        place.line = LOAD(table_states[table].other);
        map->unlisted++;
    }
    steps_note(table, place, bytes);
    table_add(table, place.line, bytes);
}

/* A tensor from before the hook was never counted, and is not taken off. */
HOT void take_off(unsigned table, struct tensor_map *map, uintptr_t address, int64_t bytes)
{
    struct tensor tensor = unlist(map, address);
    uint16_t other = LOAD(table_states[table].other);
    if (likely(tensor.address_and_line)) {
        table_remove(table, tensor.address_and_line % (1 << LINE_BITS),
                     (int64_t)tensor.units << UNIT_BITS);
    } else if (map->unlisted && live->memory.lines[other].bytes >= bytes) {
        map->unlisted--;
        table_remove(table, other, bytes);
    }
}

HOT void note_totals_and_unlock(unsigned table, int64_t allocated, int64_t reserved)
{
    struct live_table *whole = &live->memory.tables[table];
    whole->reserved = reserved;
    whole->disagreed = allocated != UNKNOWN && allocated != whole->bytes;
    table_unlock(table);
}

OFTEN_RUN void tensor_allocated(int device, uintptr_t address, int64_t bytes, int64_t allocated,
                                int64_t reserved)
{
    unsigned table = live_table_of(device, true);
    if (unlikely(!table_is_ready(table)))
        return;
    struct memory_place place = memory_place_of(table, false);
    if (unlikely(!table_lock(table)))
        return;
    add(table, &maps[device], address, bytes, place);
    note_totals_and_unlock(table, allocated, reserved);
}

OFTEN_RUN void tensor_freed(int device, uintptr_t address, int64_t bytes, int64_t allocated,
                            int64_t reserved)
{
    unsigned table = live_table_of(device, true);
    if (unlikely(!table_is_ready(table) || !table_lock(table)))
        return;
    take_off(table, &maps[device], address, bytes);
    note_totals_and_unlock(table, allocated, reserved);
}

struct survey {
    const struct tensor_map *map;
    const uint64_t *units; /* the tensors' addresses, in order */
    size_t placed;
    struct tensor_layout layout;
};

static void survey_segment(void *context, uintptr_t address, int64_t bytes)
{
    struct survey *survey = context;
    const struct tensor_map *map = survey->map;
    size_t first = 0;
    for (size_t end = map->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (survey->units[middle] << UNIT_BITS < address)
            first = middle + 1;
        else
            end = middle;
    }
    uintptr_t free_from = address, end = address + (uintptr_t)bytes;
    int64_t gap = 0;
    size_t i = first;
    for (; i < map->count && survey->units[i] << UNIT_BITS < end; i++) {
        uintptr_t start = survey->units[i] << UNIT_BITS;
        if ((int64_t)(start - free_from) > gap)
            gap = (int64_t)(start - free_from);
        free_from =
            start + ((uintptr_t)map->slots[slot_of(map, survey->units[i])].units << UNIT_BITS);
    }
    if (i == first) /* it may not be PyTorch's */
        return;
    if ((int64_t)(end - free_from) > gap)
        gap = (int64_t)(end - free_from);
    survey->placed += i - first;
    survey->layout.segment_bytes += bytes;
    if (gap > survey->layout.largest_gap)
        survey->layout.largest_gap = gap;
}

struct tensor_layout tensors_layout(int device)
{
    const struct tensor_map *map = &maps[device];
    size_t size = (map->count + 1) * sizeof(uint64_t), count = 0;
    uint64_t *units = map->unlisted ? NULL : map_zeros(size);
    if (!units)
        return (struct tensor_layout){0, UNKNOWN};
    for (size_t i = 0; count < map->count; i++)
        if (map->slots[i].address_and_line)
            units[count++] = map->slots[i].address_and_line >> LINE_BITS;
    sort_words(units, count);
    struct survey survey = {.map = map, .units = units};
    allocations_each_segment(device, survey_segment, &survey);
    munmap(units, size);
    if (survey.placed != count)
        survey.layout.largest_gap = UNKNOWN;
    return survey.layout;
}

/* The parent's maps are not unmapped: another thread may have been replacing one at the fork. */
void tensors_reset(void)
{
    memset(maps, 0, sizeof maps);
    STORE(slots_added, 0);
}
