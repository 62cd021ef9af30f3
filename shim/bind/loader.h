/* The shim's own use of the dynamic loader, which the job must not be able to notice. */
#pragma once

#include <dlfcn.h>

#include "shim/base/guest.h"

#pragma GCC visibility push(hidden)

typedef void *dlsym_function(void *handle, const char *name);

/* What the job would call without the shim: a later preload's function, or glibc's. */
dlsym_function *loader_next_dlsym(void);
void *loader_next_dlopen(void);

/* glibc's dlsym, past every hook. */
void *loader_symbol(void *handle, const char *name);

/* A handle that keeps an already loaded object loaded; NULL if it is not loaded. */
void *loader_hold(const char *name);
void loader_release(void *handle);

/*
 * A child that is forked while a library is half loaded dies at its first dlopen. So a fork and the
 * shim's own loading of a library take turns; loads do not wait for each other. The wait has a
 * limit, since the holder may be waiting for a lock of the caller's. Give what this returns to
 * loader_end_turn().
 */
enum turn_purpose {
    TO_LOAD,
    TO_FORK
};
bool loader_take_turn(enum turn_purpose purpose);
void loader_end_turn(bool taken);

/* In a forked child, where no other thread can have the turn. */
void loader_reset_turn(void);

/* Rises with each dlclose. */
unsigned loader_closings(void);

/* Within a LOADER_SCOPE: lets the job's pending dlerror() go. */
void loader_forget_error(void);

struct guest_scope loader_enter(void);
void loader_leave(const struct guest_scope *scope);

/* A GUEST_SCOPE that also keeps a dlerror() which the job has yet to read. Never under our lock. */
#define LOADER_SCOPE                                                                               \
    __attribute__((cleanup(loader_leave), unused)) struct guest_scope loader_scope = loader_enter()

#pragma GCC visibility pop
