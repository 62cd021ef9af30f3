// The simulated machine, as the environment describes it. docs/simulator.md lists the settings.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIB ((size_t)1 << 20)

enum {
    MAX_GPUS = 16,
    MAX_OTHERS = 32
};

struct gpu {
    int index; // among those installed, whatever CUDA_VISIBLE_DEVICES says
    char name[96];
    int major, minor;
    size_t capacity;
    unsigned char uuid[16];
    char uuid_text[48];
    int pci_bus;
};

struct other_process {
    int gpu;
    unsigned pid;
    size_t bytes;
    char arrival[32]; // if not empty, the job has this memory until it sets that variable
};

struct hardware {
    struct gpu gpus[MAX_GPUS];
    int gpu_count;
    struct other_process others[MAX_OTHERS];
    int other_count;
    int cuda_version;
    const char *driver_release;
};

void hardware_read(struct hardware *hardware);

// Bytes, with an optional K, M or G.
size_t parse_size(const char *text);

// A mistyped scenario must not pass for a healthy one.
_Noreturn void reject_setting(const char *variable, const char *text);
