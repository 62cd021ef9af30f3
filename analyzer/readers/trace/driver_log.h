/* The driver's own log of errors, as a failure's record holds it. */
#pragma once

#include "analyzer/facts/facts.h"

/* Fills the failure's `driver_log` and `driver_reason`, once its time and calls are known. */
void driver_log_read(struct arena *arena, struct failure *failure, const char *log);
