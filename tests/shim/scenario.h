/* A test job is a set of scenarios, of which its first argument names one. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/cudnn.h"
#include "tests/sim/runtime.h"

#define SCENARIO(name)                                                                             \
    void scenario_##name(void);                                                                    \
    void scenario_##name(void)

/* What the job was told is its output, which must be the same without the shim. */
#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

#define TOO_MUCH ((size_t)1 << 40)

struct layer {
    void *cudnn, *x, *w, *convolution;
};

/* x is [batch,16,28,28], and serves as y too. */
struct layer layer_create(int batch);
void layer_resize(const struct layer *layer, int batch);
int layer_forward(const struct layer *layer, int algorithm, size_t workspace_bytes);

/* Gives the status, and frees what it got. */
int allocate(size_t bytes);

/* The library's own function, past the shim. */
static inline void *unwatched(const char *library, const char *name)
{
    return dlvsym(dlopen(library, RTLD_NOW), name, library);
}

/* The scenario's own argument. */
extern const char *argument;
