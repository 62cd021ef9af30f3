/* The driver's own log of errors, which it keeps from CUDA 12.9 on. */
#pragma once

#include "shim/capture/driver.h"

#pragma GCC visibility push(hidden)

/* The newest whole lines that fit, of those since driver_log_skip(); "" if there are none. */
void driver_log_read(const struct driver *driver, char *text, size_t size);

/* After the shim's own questions, whose refusals the driver logs too. */
void driver_log_skip(const struct driver *driver);

void driver_log_reset(void);

#pragma GCC visibility pop
