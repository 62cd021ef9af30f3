/* The names of kernels, by whatever handle they are launched with. */
#pragma once

#include "shim/base/stack.h"
#include "shim/state/intern.h"

#pragma GCC visibility push(hidden)

HOT uint64_t kernel_key(const void *handle)
{
    return hash_mix('K', (uintptr_t)handle);
}

live_text kernel_first_use(const void *handle) COLD;

/* 0 if the name is not known. */
HOT live_text kernel_text(const void *handle)
{
    uint32_t text = intern_find_recent(kernel_key(handle));
    return likely(text != INTERN_ABSENT) ? text : (live_text)WITH_STACK(kernel_first_use, handle);
}

/* Changes with each unloading of a module, after which a handle may stand for another kernel. */
extern _Atomic uint32_t kernels_era;

enum {
    KERNELS_FIRST_ERA = INTERN_ABSENT + 1
};

/* Filed under this key is the era in which the driver was last asked for the name. */
HOT uint64_t kernel_era_key(const void *handle)
{
    return hash_mix('E', (uintptr_t)handle);
}

live_text kernel_ask_driver(const void *handle) COLD;

/*
 * After a launch through the driver, which has shown that the handle is valid. Learns a name that
 * was not seen, or that may be out of date.
 */
HOT void kernel_launched(const void *handle, live_text *name)
{
    uint32_t era = LOAD(kernels_era);
    if (likely(*name && era == KERNELS_FIRST_ERA))
        return;
    uint32_t asked = intern_find(kernel_era_key(handle));
    if (unlikely(asked && asked != era))
        *name = (live_text)WITH_STACK(kernel_ask_driver, handle);
}

void kernels_unloaded(void);

/* From the runtime's registration, which runs tens of thousands of times in an import. */
void kernel_register(const void *host_function, const char *name);

/* From a lookup in a module: `name` does not outlive the call. */
void kernel_named(void *const *handle, const char *name);

void kernel_alias(void *const *handle, const void *known_handle);

/* The name, also where the pool was too full to take it; "" if it is not known. */
void kernel_copy_name(const void *handle, char *into, size_t size);

#pragma GCC visibility pop
