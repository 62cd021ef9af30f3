#pragma once

#include "shim/base/base.h"

#pragma GCC visibility push(hidden)

struct stack_bounds {
    uintptr_t low, high;
};

/* Of the stack that the thread was started on. An empty range, but not zeros, if that is unknown.
 */
void stack_find_bounds(struct stack_bounds *found);

#pragma GCC visibility pop
