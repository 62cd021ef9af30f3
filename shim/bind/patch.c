/* When objects are patched, and which. patch_object.c has how. */
#include "shim/bind/patch.h"

#include "shim/base/settings.h"
#include "shim/bind/loader.h"
#include "shim/bind/loader_lock.h"
#include "shim/bind/patch_object.h"
#include "shim/state/thread.h"

enum {
    REMEMBERED_OBJECTS = 2048,
    REMEMBERED_HANDLES = 256,
    PROBES = 8,
};

/* Guarded by the loader's lock. An object that is forgotten is only examined again. */
static struct examined {
    uint64_t identity;
    unsigned libraries; /* those that were loaded then */
    struct patch_result result;
} examined[REMEMBERED_OBJECTS];

/* The handles whose objects have been through a scan, each mixed with the count of dlclose calls.
 */
static _Atomic uint64_t scanned_handles[REMEMBERED_HANDLES];

/* The same for the same file at the same address, also after it was unloaded and loaded again. */
static uint64_t identity_of(const struct link_map *map)
{
    uint64_t hash = hash_bytes((uintptr_t)map->l_ld, map->l_name, strlen(map->l_name));
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        hash = hash_mix(hash, entry->d_un.d_val);
    return hash | 1;
}

static struct examined *place_of(uint64_t identity)
{
    size_t first = identity >> 1;
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct examined *place = &examined[(first + probe) % REMEMBERED_OBJECTS];
        if (!place->identity || place->identity == identity)
            return place;
    }
    return &examined[first % REMEMBERED_OBJECTS];
}

static bool is_up_to_date(const struct examined *known, unsigned libraries)
{
    if (!known->result.has_imports)
        return true;
    /* A slot that has lost its thunk shows that the object was loaded anew. */
    return known->libraries == libraries &&
           (!known->result.patched_slot || binding_is_thunk(LOAD(*known->result.patched_slot)));
}

static void examine_objects(unsigned libraries)
{
    for (const struct link_map *map = object_first(); map; map = map->l_next) {
        uint64_t identity = identity_of(map);
        struct examined *known = place_of(identity);
        if (known->identity == identity && is_up_to_date(known, libraries))
            continue;
        struct patch_result result = patch_object(map, libraries);
        /* In this order, for a child that another thread forks in the middle. */
        known->identity = 0;
        atomic_thread_fence(memory_order_release);
        known->libraries = libraries;
        known->result = result;
        atomic_thread_fence(memory_order_release);
        known->identity = identity;
    }
}

/* A process with none of the wrapped libraries gets no further than this. */
static void scan(void)
{
    if (!object_list_is_whole())
        return;
    unsigned libraries = 0;
    for (const struct link_map *map = object_first(); map; map = map->l_next) {
        const struct soname *soname = soname_may_match(file_name_of(map->l_name))
                                          ? soname_matching(object_soname(map))
                                          : NULL;
        if (soname)
            libraries |= 1u << soname->library;
    }
    if (libraries)
        WITH_STACK(examine_objects, libraries);
}

static bool is_within_shim(void)
{
    return self.loader_depth || self.holds_lock;
}

void patch_new_objects(void)
{
    if (is_within_shim())
        return;
    self.opened_object = false;
    if (!settings_patching())
        return;
    LOADER_SCOPE;
    loader_lock_run(scan);
}

void patch_before_opening(void)
{
    if (is_within_shim())
        return;
    if (self.opened_object)
        patch_new_objects();
    self.opened_object = true;
}

/* Allocators and sanitizers use RTLD_NEXT while they start, when the shim must do nothing. */
void patch_before_lookup(const void *handle)
{
    if (handle == RTLD_NEXT || is_within_shim())
        return;
    uint64_t mark = hash_mix(loader_closings() + 1, (uintptr_t)handle);
    _Atomic uint64_t *place = &scanned_handles[mark % REMEMBERED_HANDLES];
    /* The handle may come from another thread's dlopen. */
    if (self.opened_object || (handle != RTLD_DEFAULT && ACQUIRE(*place) != mark)) {
        patch_new_objects();
        PUBLISH(*place, mark);
    }
}

AT_START static int may_be_wrapped(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    return soname_may_match(file_name_of(info->dlpi_name));
}

__attribute__((constructor)) AT_START static void patch_at_start(void)
{
    if (under_glibc() && dl_iterate_phdr(may_be_wrapped, NULL))
        patch_new_objects();
}
