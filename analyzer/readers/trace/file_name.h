/* What the name of a trace says, so that a large folder need not be read whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trace_name {
    int64_t pid;
    double time; /* of the first CUDA call */
};

/* False unless it is named as the shim names one: HOST.PID.MICROSECONDS.jsonl. */
bool trace_name_parse(const char *name, struct trace_name *parsed);
