/* The processes that one stretch of a log tells of: one for each rank, and one for the rest. */
#pragma once

#include "analyzer/base/table.h"
#include "analyzer/facts/facts.h"

/* Start with the facts and the log's name. */
struct log_processes {
    struct facts *facts;
    const char *source;
    struct arena scratch;
    struct table by_rank;
};

/* Finds it, or adds it to the facts. The rank may be UNKNOWN. */
struct process *log_process(struct log_processes *processes, int64_t rank);

/* A log that tells of none still stands for a job. */
void finish_log_processes(struct log_processes *processes);
