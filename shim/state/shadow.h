/*
 * Copies of what the job put into cuDNN's descriptors, by handle. They cannot be read back from
 * cuDNN: they may be destroyed or unfinished, and a query can abort. A full table drops entries, so
 * a failure may lack shapes. No locks: only one thread changes a descriptor at a time.
 */
#pragma once

#include "common/live.h"
#include "shim/base/base.h"

#pragma GCC visibility push(hidden)

enum {
    TENSOR_DIMS = 8,
    CONVOLUTION_DIMS = 6,
    LAYOUT_STRIDED = -1, /* the others are cudnnTensorFormat_t */
};

struct tensor {
    struct live_shape shape; /* ready to be copied into the live state */
    int layout;
    bool has_strides;
    int64_t dims[TENSOR_DIMS], strides[TENSOR_DIMS];
};

struct convolution {
    uint64_t hash; /* of the rest */
    int rank, groups, mode, compute_type;
    int padding[CONVOLUTION_DIMS], stride[CONVOLUTION_DIMS], dilation[CONVOLUTION_DIMS];
};

/* What a backend operation, graph, heuristic, engine, configuration or plan stands for. */
struct plan {
    uint32_t operation; /* see operations.h */
    int64_t engine, workspace_bytes;
    const void *source;                  /* the descriptor that it was made from */
    const void *lent_engine, *last_plan; /* of a configuration */
};

enum shadow_kind {
    SHADOW_NONE,
    SHADOW_TENSOR,
    SHADOW_CONVOLUTION,
    SHADOW_PLAN,
    SHADOW_HANDLE,
};

struct shadow {
    alignas(64) _Atomic int kind;
    union {
        struct tensor tensor;
        struct convolution convolution;
        struct plan plan;
        const void *stream;
    };
};

enum {
    SHADOW_BUCKETS = 2048,
    SHADOW_WAYS = 8,
    SHADOW_INDEX_BITS = 16,
};

/*
 * A way holds the low bits of a handle above the index of its shadow. Shadows are handed out in
 * order, so that a job's few lie on few pages, and a way keeps its shadow for good.
 */
extern _Atomic uint64_t shadow_ways[SHADOW_BUCKETS][SHADOW_WAYS];
extern struct shadow shadows[1 + SHADOW_BUCKETS * SHADOW_WAYS];

HOT size_t shadow_bucket(const void *handle)
{
    return (uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> 40 & (SHADOW_BUCKETS - 1);
}

/* Of any kind, SHADOW_NONE included: a handle keeps its place, since malloc will reuse it. */
HOT struct shadow *shadow_place(const void *handle)
{
    size_t bucket = shadow_bucket(handle);
    for (size_t way = 0; way < SHADOW_WAYS; way++) {
        uint64_t index = LOAD(shadow_ways[bucket][way]) ^ (uintptr_t)handle << SHADOW_INDEX_BITS;
        if (likely(index < COUNT_OF(shadows)))
            return likely(index) ? &shadows[index] : NULL;
    }
    return NULL;
}

HOT struct shadow *shadow_find(const void *handle, enum shadow_kind kind)
{
    struct shadow *shadow = shadow_place(handle);
    return shadow && LOAD(shadow->kind) == (int)kind ? shadow : NULL;
}

struct shadow *shadow_start(const void *handle, struct shadow *place, enum shadow_kind kind);

/* The handle's shadow, started afresh unless it is of this kind. NULL for a null handle. */
HOT struct shadow *shadow_of(const void *handle, enum shadow_kind kind)
{
    struct shadow *shadow = shadow_place(handle);
    return likely(shadow && LOAD(shadow->kind) == (int)kind) ? shadow
                                                             : shadow_start(handle, shadow, kind);
}

/* Before the destruction: afterwards another thread may already have been given the handle. */
HOT void shadow_forget(const void *handle)
{
    struct shadow *shadow = shadow_place(handle);
    if (shadow)
        STORE(shadow->kind, SHADOW_NONE);
}

HOT void copy_dimensions(struct tensor *restrict tensor, int rank, const int *dims,
                         const int *strides)
{
#pragma GCC unroll 4
    for (int i = 0; i < rank; i++) {
        tensor->dims[i] = dims[i];
        if (i < LIVE_SHAPE_DIMS)
            tensor->shape.dims[i] = dims[i];
    }
    if (!strides)
        return;
#pragma GCC unroll 4
    for (int i = 0; i < rank; i++)
        tensor->strides[i] = strides[i];
}

HOT void shadow_set_tensor(const void *handle, int dtype, int layout, int rank, const int *dims,
                           const int *strides)
{
    struct shadow *shadow = shadow_of(handle, SHADOW_TENSOR);
    if (unlikely(!shadow))
        return;
    if (unlikely(!dims || rank < 0 || rank > TENSOR_DIMS))
        rank = 0;
    struct tensor *tensor = &shadow->tensor;
    tensor->shape =
        (struct live_shape){.dtype = (unsigned)dtype < UINT8_MAX ? dtype : UINT8_MAX, .rank = rank};
    tensor->layout = layout;
    tensor->has_strides = strides != NULL;
    if (likely(rank == 4)) /* the usual one, for which the compiler then leaves no loop */
        copy_dimensions(tensor, 4, dims, strides);
    else
        copy_dimensions(tensor, rank, dims, strides);
}

uint64_t tensor_hash(uint64_t hash, const struct tensor *tensor);

void shadow_set_convolution(const void *handle, int rank, const int *padding, const int *stride,
                            const int *dilation, int mode, int compute_type);
void shadow_set_groups(const void *handle, int groups);
void convolution_rehash(struct convolution *convolution);

HOT void shadow_set_stream(const void *handle, const void *stream)
{
    struct shadow *shadow = shadow_of(handle, SHADOW_HANDLE);
    if (shadow)
        shadow->stream = stream;
}

HOT const void *shadow_stream(const void *handle)
{
    const struct shadow *shadow = shadow_find(handle, SHADOW_HANDLE);
    return shadow ? shadow->stream : NULL;
}

#pragma GCC visibility pop
