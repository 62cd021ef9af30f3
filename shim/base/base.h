/* What every part of the shim uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "shim/base/glibc.h"

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
/* What most calls run and read lies together, on few pages and cache lines. */
#define OFTEN_RUN __attribute__((hot, noinline, aligned(64)))
#define OFTEN_READ __attribute__((section(".data.often_read")))
/* For what every process runs as it starts: cold code lies on pages that the loader has mapped. */
#define AT_START __attribute__((cold))
#define EXPORTED __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define LOAD(place) atomic_load_explicit(&(place), memory_order_relaxed)
#define STORE(place, value) atomic_store_explicit(&(place), (value), memory_order_relaxed)
#define ACQUIRE(place) atomic_load_explicit(&(place), memory_order_acquire)
#define PUBLISH(place, value) atomic_store_explicit(&(place), (value), memory_order_release)
/* For a counter with one writer, which needs no locked instruction. */
#define INCREMENT(place) STORE(place, LOAD(place) + 1)

enum {
    UNKNOWN = -1
};

HOT uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

HOT uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    uint64_t word = 0;
    const char *at = bytes;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    word = 0;
    memcpy(&word, at, size);
    return size ? hash_mix(hash, word) : hash;
}

HOT uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Good to a few milliseconds, and never a system call. */
HOT uint64_t coarse_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_COARSE);
}

/*
 * Not <string.h>: a sanitizer replaces those functions, and calls the dlsym hook to find the real
 * ones before its own can run.
 */
static inline bool starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

static inline bool same_text(const char *text, const char *other)
{
    while (*other && *text == *other)
        text++, other++;
    return *text == *other;
}

static inline const char *file_name_of(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

#pragma GCC visibility pop
