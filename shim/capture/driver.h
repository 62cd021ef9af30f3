/* The driver's own functions, for the shim's questions. None of them makes a context or waits. */
#pragma once

#include "shim/base/base.h"

#pragma GCC visibility push(hidden)

/* A function that this driver lacks returns an error. */
struct driver {
    int (*version)(int *version);
    int (*device_count)(int *count);
    int (*device_name)(char *name, int size, int device);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*device_memory)(size_t *bytes, int device);
    int (*device_uuid)(unsigned char uuid[16], int device);
    int (*device_bus)(char *id, int size, int device);
    int (*context_device)(int *device);
    int (*current_context)(void **context);
    int (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    int (*default_pool)(void **pool, int device);
    int (*pool_attribute)(void *pool, int attribute, void *value);
    int (*exchange_capture_mode)(int *mode);
    int (*function_name)(const char **name, const void *function);
    int (*kernel_name)(const char **name, const void *kernel);
    int (*dump_log)(unsigned *iterator, char *text, size_t *size, unsigned flags);
    int (*end_of_log)(unsigned *iterator, unsigned flags);
};

/*
 * NULL until the job has loaded the driver. It uses the loader, so it is not for a driver wrapper
 * or a nested one: those may be running under a lock that a thread in the loader is waiting for.
 */
const struct driver *driver_functions(void);

/* What an earlier driver_functions() found, or NULL. It calls nothing. */
const struct driver *driver_functions_if_found(void);

#pragma GCC visibility pop
