/* Where each rank stood in its collectives, by PyTorch's watchdog or its check of fingerprints. */
#pragma once

#include "analyzer/readers/log/log_processes.h"
#include "analyzer/readers/log/progress.h"
#include "analyzer/readers/log/tracebacks.h"

/* All zeros, but for the arena, is the start. */
struct timeouts {
    struct arena *arena;
    LIST(struct rank_report *) list;
    struct table latest_by_rank;
    struct rank_report *recording; /* the one whose stack the next line may go on with */
};

void add_timeout_keywords(struct matcher *matcher);

/* `stack` is the traceback before the line. */
void read_timeout(struct timeouts *timeouts, struct line *line, const struct stack_text *stack,
                  struct progress progress);

/* For any line, while `recording` is set. */
void read_recorded_frame(struct timeouts *timeouts, struct line *line);

/* Gives each rank its communicators, as a trace would. */
void add_timeout_facts(const struct timeouts *timeouts, struct log_processes *processes,
                       struct progress progress);
