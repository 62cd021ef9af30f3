#include "shim/state/shadow.h"

alignas(64) _Atomic uint64_t shadow_ways[SHADOW_BUCKETS][SHADOW_WAYS];
struct shadow shadows[1 + SHADOW_BUCKETS * SHADOW_WAYS];
static _Atomic unsigned shadows_used;

_Static_assert(COUNT_OF(shadows) < UINT16_MAX,
               "an index fits below a handle, and is never CLAIMED");
#define CLAIMED UINT64_MAX

/* Only the thread that claims an unused way takes a shadow for it, so they cannot run out. */
static uint16_t take_way(_Atomic uint64_t *way, uint64_t present, const void *handle)
{
    if (present == CLAIMED || !atomic_compare_exchange_strong(way, &present, CLAIMED))
        return 0;
    uint16_t index = present ? (uint16_t)present : atomic_fetch_add(&shadows_used, 1) + 1;
    PUBLISH(*way, (uintptr_t)handle << SHADOW_INDEX_BITS | index);
    return index;
}

/* An unused place if there is one, then a destroyed descriptor's, then any. */
static struct shadow *take_place(const void *handle)
{
    size_t bucket = shadow_bucket(handle), first = hash_mix(0, (uintptr_t)handle) % SHADOW_WAYS;
    for (int need = 0; need < 3; need++)
        for (size_t step = 0; step < SHADOW_WAYS; step++) {
            _Atomic uint64_t *way =
                &shadow_ways[bucket][need ? (first + step) % SHADOW_WAYS : step];
            uint64_t present = LOAD(*way);
            bool will_do = !present || need == 2 ||
                           (need == 1 && present != CLAIMED &&
                            LOAD(shadows[(uint16_t)present].kind) == SHADOW_NONE);
            uint16_t index = will_do ? take_way(way, present, handle) : 0;
            if (index)
                return &shadows[index];
        }
    return NULL;
}

OFTEN_RUN struct shadow *shadow_start(const void *handle, struct shadow *place,
                                      enum shadow_kind kind)
{
    struct shadow *shadow = place ? place : handle ? take_place(handle) : NULL;
    if (!shadow)
        return NULL;
    STORE(shadow->kind, kind);
    if (kind == SHADOW_TENSOR) {
        shadow->tensor.shape = (struct live_shape){.dtype = UINT8_MAX};
        shadow->tensor.layout = LAYOUT_STRIDED;
        shadow->tensor.has_strides = false;
    } else if (kind == SHADOW_CONVOLUTION) {
        shadow->convolution =
            (struct convolution){.groups = UNKNOWN, .mode = UNKNOWN, .compute_type = UNKNOWN};
    } else if (kind == SHADOW_PLAN) {
        shadow->plan = (struct plan){.engine = UNKNOWN, .workspace_bytes = UNKNOWN};
    }
    return shadow;
}

uint64_t tensor_hash(uint64_t hash, const struct tensor *tensor)
{
    hash = hash_mix(hash, tensor->shape.dtype);
    for (int i = 0; i < tensor->shape.rank && i < TENSOR_DIMS; i++)
        hash = hash_mix(hash_mix(hash, tensor->dims[i]),
                        tensor->has_strides ? tensor->strides[i] : tensor->layout);
    return hash;
}

void convolution_rehash(struct convolution *convolution)
{
    uint64_t hash =
        hash_mix(convolution->groups, (uint64_t)convolution->mode << 8 ^ convolution->compute_type);
    for (int i = 0; i < convolution->rank; i++)
        hash = hash_mix(hash, (uint64_t)convolution->padding[i] << 40 ^
                                  (uint64_t)convolution->stride[i] << 20 ^
                                  (uint64_t)convolution->dilation[i]);
    convolution->hash = hash;
}

void shadow_set_convolution(const void *handle, int rank, const int *padding, const int *stride,
                            const int *dilation, int mode, int compute_type)
{
    struct shadow *shadow = shadow_of(handle, SHADOW_CONVOLUTION);
    if (!shadow)
        return;
    struct convolution *convolution = &shadow->convolution;
    bool readable = padding && stride && dilation && rank > 0 && rank <= CONVOLUTION_DIMS;
    convolution->rank = readable ? rank : 0;
    for (int i = 0; readable && i < rank; i++) {
        convolution->padding[i] = padding[i];
        convolution->stride[i] = stride[i];
        convolution->dilation[i] = dilation[i];
    }
    convolution->mode = mode;
    convolution->compute_type = compute_type;
    if (convolution->groups == UNKNOWN)
        convolution->groups = 1;
    convolution_rehash(convolution);
}

void shadow_set_groups(const void *handle, int groups)
{
    struct shadow *shadow = shadow_of(handle, SHADOW_CONVOLUTION);
    if (shadow) {
        shadow->convolution.groups = groups;
        convolution_rehash(&shadow->convolution);
    }
}
