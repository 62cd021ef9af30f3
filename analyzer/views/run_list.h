/* `report --list`. */
#pragma once

#include "analyzer/facts/facts.h"

struct listed_run {
    const struct process *first; /* NULL if the command left no trace */
    const char *name;            /* from `cudnnwatch run`, or NULL */
    double started;
    size_t traces;
    bool failed;
};
typedef LIST(struct listed_run) listed_runs;

void print_run_list(FILE *out, struct arena *arena, const listed_runs *runs);

/* A run's command, by its first process, which may be NULL. */
const char *describe_run(struct arena *arena, const struct process *first);

void print_logged_runs(FILE *out, struct arena *arena, const struct logged_runs *log,
                       bool with_name);
