/* A log's runs. The lines of the wanted one are kept, and of the others only how they ended. */
#pragma once

#include "analyzer/readers/log/stretch.h"

enum {
    MOST_LISTED_RUNS = 1000
};

struct log_runs {
    size_t wanted; /* counted back from the last, which is 1 */
    struct stretch *current;
    /* The latest that are closed, oldest first. */
    struct stretch *closed[MOST_LISTED_RUNS + 16];
    size_t closed_count;
    int64_t stretches, count, failed; /* in all */
    struct run_summary {
        int64_t first_line, last_line;
        bool failed, had_progress;
        char quote[ENDING_QUOTE_BYTES];
    } summaries[MOST_LISTED_RUNS]; /* a ring */
};

void open_runs(struct log_runs *runs, size_t wanted);

/* Closes the current stretch, and starts one at the line. */
void break_runs(struct log_runs *runs, enum run_break sign, const struct line *line,
                struct progress progress);

/*
 * Lists the runs in the facts, and adds all of the wanted one. Gives the framework that its failure
 * shows, or NULL.
 */
const struct framework *add_run_facts(struct log_runs *runs, struct facts *facts,
                                      const char *source, int64_t lines, struct progress progress);

void close_runs(struct log_runs *runs);
