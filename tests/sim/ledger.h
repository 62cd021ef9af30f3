// How simulated processes learn of each other's memory: each has a file in $SIM_SHARED, named by
// its pid.
#pragma once

#include "tests/sim/hardware.h"

enum {
    MAX_HOLDERS = 96
};

// What one process holds on each installed GPU.
struct usage {
    atomic_size_t bytes[MAX_GPUS];
};

struct holder {
    int pid;
    size_t bytes;
};

// This process's entry; null without SIM_SHARED.
struct usage *ledger_open(void);

// The living processes that hold memory on this GPU, the caller among them. Gives their number.
size_t ledger_holders(const struct gpu *gpu, struct holder found[MAX_HOLDERS]);
