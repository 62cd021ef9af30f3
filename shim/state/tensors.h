/* PyTorch's live tensors on each device: where each lies, and which line made it. */
#pragma once

#include "shim/state/memory_lines.h"

#pragma GCC visibility push(hidden)

enum {
    TENSOR_ALIGNMENT = 256 /* of addresses and sizes; any other tensor is counted as "other" */
};

/* The device must have a place in the live state. PyTorch's totals are UNKNOWN if it gives none. */
void tensor_allocated(int device, uintptr_t address, int64_t bytes, int64_t allocated,
                      int64_t reserved);
void tensor_freed(int device, uintptr_t address, int64_t bytes, int64_t allocated,
                  int64_t reserved);

/* How the tensors lie in the blocks that CUDA gave. */
struct tensor_layout {
    int64_t segment_bytes; /* of the blocks that hold a tensor */
    int64_t largest_gap;   /* within those; UNKNOWN if some tensor lies in none */
};

/* Needs the lock of the device's table of tensors. */
struct tensor_layout tensors_layout(int device);

void tensors_reset(void);

#pragma GCC visibility pop
