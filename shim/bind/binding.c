#include "shim/bind/binding.h"

#include <errno.h>
#include <sys/mman.h>

#include "shim/base/settings.h"
#include "shim/bind/loader.h"
#include "shim/bind/object.h"
#include "shim/bind/resolve.h"
#include "shim/capture/driver.h"
#include "shim/record/session.h"
#include "shim/state/communicators.h"
#include "shim/state/thread.h"

enum {
    THUNKS_PER_CALL = VARIANTS - FIRST_THUNK
};

/* Most calls need only their first, so those lie together. */
extern char thunks[THUNKS_PER_CALL][CALL_COUNT][THUNK_BYTES] __attribute__((visibility("hidden")));

struct binding *_Atomic bindings[VARIANTS][BINDING_ROW];

static struct binding pool[8192];
static _Atomic size_t pool_used;

#define EACH_BINDING(binding)                                                                      \
    for (struct binding *binding = pool, *end = pool + LOAD(pool_used); binding < end; binding++)

static struct binding *new_binding(void)
{
    size_t used = LOAD(pool_used);
    while (used < COUNT_OF(pool))
        if (atomic_compare_exchange_weak(&pool_used, &used, used + 1)) {
            STORE(pool[used].taken, true);
            return &pool[used];
        }
    return NULL;
}

bool binding_layer_is_on(enum library_kind library)
{
    return library == LIBRARY_DRIVER    ? settings_driver_layer()
           : library == LIBRARY_RUNTIME ? settings_runtime_layer()
                                        : settings_library_layer();
}

static void fill(struct binding *binding, enum call call, const struct soname *soname,
                 struct definition definition, struct object callers)
{
    binding->call = call;
    binding->soname = soname;
    binding->real = definition.function;
    binding->provider = definition.provider;
    binding->missing = definition.missing;
    binding->bypassed = !binding_layer_is_on(soname->library);
    STORE(binding->used, false);
    STORE(binding->low, callers.low);
    PUBLISH(binding->span, callers.span);
}

/*
 * The loader would have bound all of an object's references at once, so they all go to the copy of
 * the library that its first call went to, even if another copy has been loaded since.
 */
static void *earlier_provider(struct object caller, const struct soname *soname)
{
    EACH_BINDING (binding)
        if (ACQUIRE(binding->span) && LOAD(binding->low) == caller.low &&
            binding->soname == soname && binding->provider)
            return binding->provider;
    return NULL;
}

static struct binding *free_binding_in(struct binding *_Atomic *list)
{
    for (struct binding *binding = ACQUIRE(*list); binding; binding = ACQUIRE(binding->next))
        if (!atomic_exchange(&binding->taken, true))
            return binding;
    struct binding *added = new_binding();
    if (!added)
        return NULL;
    for (struct binding *last = NULL; !atomic_compare_exchange_strong(list, &last, added);
         last = NULL)
        list = &last->next;
    return added;
}

struct binding *binding_make(enum call call, unsigned variant, const void *caller)
{
    /* On Arm, a thread can see a patched slot just before it sees that thunk's binding. */
    if (variant >= FIRST_THUNK) {
        atomic_thread_fence(memory_order_seq_cst);
        struct binding *binding = ACQUIRE(bindings[variant][call]);
        if (binding)
            return binding;
    }
    LOADER_SCOPE;
    session_prepare();
    const struct soname *soname = soname_of_variant(call_rows[call].library, variant);
    struct object callers = resolve_caller(caller);
    struct definition definition =
        resolve(call_rows[call].symbol, soname, callers, earlier_provider(callers, soname));
    struct binding *binding = free_binding_in(&bindings[variant][call]);
    if (!binding) /* the pool is full, so every such call is resolved anew */
        binding = &self.spare_binding;
    fill(binding, call, soname, definition, callers);
    return binding;
}

void binding_prepare_thunks(enum library_kind library)
{
    session_prepare();
    if (library == LIBRARY_DRIVER)
        driver_functions();
    if (library == LIBRARY_NCCL)
        communicators_note_watched();
}

bool binding_is_thunk(const void *function)
{
    return (uintptr_t)function - (uintptr_t)thunks < sizeof thunks;
}

void *binding_thunk(enum call call, void *real, const struct soname *soname, void *provider)
{
    if (binding_is_thunk(real))
        return real;
    struct binding *fresh = NULL;
    for (size_t i = 0; i < THUNKS_PER_CALL; i++) {
        struct binding *_Atomic *place = &bindings[FIRST_THUNK + i][call];
        struct binding *present = ACQUIRE(*place);
        if (!present) {
            if (!fresh && (fresh = new_binding()))
                fill(fresh, call, soname,
                     (struct definition){.function = real, .provider = provider},
                     (struct object){.span = UINTPTR_MAX});
            if (!fresh)
                break;
            if (atomic_compare_exchange_strong(place, &present, fresh))
                return thunks[i][call];
        }
        if (present->real == real)
            return thunks[i][call];
    }
    return real;
}

void bindings_drop_unloaded(void)
{
    if (!LOAD(pool_used))
        return;
    GUEST_SCOPE;
    uintptr_t still_mapped = 0;
    EACH_BINDING (binding) {
        uintptr_t span = ACQUIRE(binding->span), low = LOAD(binding->low);
        if (span <= 1 || span == UINTPTR_MAX || low == still_mapped)
            continue;
        if (msync((void *)low, 1, MS_ASYNC) == 0 || errno != ENOMEM)
            still_mapped = low;
        else if (atomic_compare_exchange_strong(&binding->span, &span, 0))
            PUBLISH(binding->taken, false);
    }
}

bool bindings_reached(uintptr_t low, uintptr_t high, enum library_kind library)
{
    EACH_BINDING (binding) {
        if (!ACQUIRE(binding->used))
            continue;
        if ((uintptr_t)binding->real - low < high - low ||
            (!binding->provider && binding->soname->library == library))
            return true;
    }
    return false;
}

bool bindings_registered_kernels(uintptr_t low, uintptr_t high)
{
    for (size_t variant = 0; variant < FIRST_THUNK; variant++) {
        struct binding *binding = ACQUIRE(bindings[variant][CALL___cudaRegisterFunction]);
        for (; binding; binding = ACQUIRE(binding->next))
            if (ACQUIRE(binding->span) && LOAD(binding->low) - low < high - low)
                return true;
    }
    return false;
}
