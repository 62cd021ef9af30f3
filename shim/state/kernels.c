#include "shim/state/kernels.h"

#include "shim/base/guest.h"
#include "shim/base/peek.h"
#include "shim/calls/abi.h"
#include "shim/capture/driver_log.h"
#include "shim/state/limits.h"
#include "shim/state/thread.h"

/* A plain list keeps registration cheap; it is searched once for each kernel that is launched. */
static struct registration {
    const void *_Atomic host_function;
    const char *name;
} registrations[1 << 18];
static _Atomic size_t registered;
static _Atomic bool any_named;

OFTEN_READ _Atomic uint32_t kernels_era = KERNELS_FIRST_ERA;

void kernel_register(const void *host_function, const char *name)
{
    size_t index = atomic_fetch_add_explicit(&registered, 1, memory_order_relaxed);
    if (index < COUNT_OF(registrations)) {
        registrations[index].name = name;
        PUBLISH(registrations[index].host_function, host_function);
    }
    /* A library that was unloaded may have had another kernel at this address. */
    if (LOAD(any_named) && intern_find(kernel_key(host_function)) != INTERN_ABSENT)
        intern_set(kernel_key(host_function), INTERN_ABSENT);
}

static void copy_registered_name(const void *host_function, char *into, size_t size)
{
    size_t count = LOAD(registered);
    into[0] = '\0';
    for (size_t i = count < COUNT_OF(registrations) ? count : COUNT_OF(registrations); i-- > 0;)
        if (ACQUIRE(registrations[i].host_function) == host_function) {
            peek_text((uintptr_t)registrations[i].name, into, size);
            return;
        }
}

live_text kernel_first_use(const void *handle)
{
    GUEST_SCOPE;
    char name[1000];
    copy_registered_name(handle, name, sizeof name);
    STORE(any_named, true);
    return intern_set(kernel_key(handle), limits_intern_kernel(name));
}

/* A launch takes either a CUfunction or a CUkernel, and each has a call of its own. */
static const char *name_from_driver(const void *handle)
{
    const struct driver *driver = driver_functions_if_found();
    const char *name = NULL;
    int status = driver ? driver->function_name(&name, handle) : CUDA_ERROR_NOT_FOUND;
    if (status == 0)
        return name;
    if (status == CUDA_ERROR_NOT_FOUND) /* a driver from before CUDA 12.3 */
        return NULL;
    status = driver->kernel_name(&name, handle);
    driver_log_skip(driver);
    return status == 0 ? name : NULL;
}

live_text kernel_ask_driver(const void *handle)
{
    GUEST_SCOPE;
    uint32_t era = LOAD(kernels_era);
    const char *name = name_from_driver(handle);
    live_text text =
        name ? intern_set(kernel_key(handle), limits_intern_kernel(name)) : kernel_text(handle);
    intern_set(kernel_era_key(handle), era);
    return text;
}

void kernels_unloaded(void)
{
    /* An era is filed in the place of an offset, so it has as few bits. */
    static _Atomic uint32_t unloads;
    uint32_t later_eras = (1 << INTERN_OFFSET_BITS) - KERNELS_FIRST_ERA - 1;
    STORE(kernels_era, KERNELS_FIRST_ERA + 1 + atomic_fetch_add(&unloads, 1) % later_eras);
}

void kernel_named(void *const *handle, const char *name)
{
    if (!handle)
        return;
    /*
     * A known handle may have been reused, so it is named anew. Others can wait for their launch: a
     * static runtime may look up all its kernels, and half the pool is kept for Python positions.
     */
    bool known = intern_find(kernel_key(*handle)) != INTERN_ABSENT;
    if (known || (self.depth == 1 && !intern_half_full()))
        intern_set(kernel_key(*handle), limits_intern_kernel(name));
}

void kernel_alias(void *const *handle, const void *known_handle)
{
    if (self.depth == 1 && handle)
        intern_set(kernel_key(*handle), kernel_text(known_handle));
}

void kernel_copy_name(const void *handle, char *into, size_t size)
{
    const char *name = intern_at(kernel_text(handle));
    if (name)
        *(char *)mempcpy(into, name, strnlen(name, size - 1)) = '\0';
    else
        copy_registered_name(handle, into, size);
}
