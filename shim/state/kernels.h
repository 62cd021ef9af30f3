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
    uint32_t text = intern_find(kernel_key(handle));
    return likely(text != INTERN_ABSENT) ? text : (live_text)WITH_STACK(kernel_first_use, handle);
}

/* From the runtime's registration, which runs tens of thousands of times in an import. */
void kernel_register(const void *host_function, const char *name);

/* From a lookup in a module: `name` does not outlive the call. */
void kernel_named(void *const *handle, const char *name);

void kernel_alias(void *const *handle, const void *known_handle);

/* The name, also where the pool was too full to take it; "" if it is not known. */
void kernel_copy_name(const void *handle, char *into, size_t size);

#pragma GCC visibility pop
