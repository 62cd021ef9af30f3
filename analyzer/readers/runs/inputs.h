/* Opens what a user names, and tells traces from logs by their content. */
#pragma once

#include "analyzer/readers/host/host.h"
#include "analyzer/readers/trace/trace.h"

/* Start with `{.reader.facts = …}`. */
struct inputs {
    struct trace_reader reader;
    bool may_be_empty; /* a folder need not exist, or hold anything */
    bool newest_only;  /* in a large folder, traces of older runs need not be read */
    bool run_is_chosen;
    size_t log_run;    /* as for log_read_descriptor() */
    size_t unread;     /* how many were not */
    text_list folders; /* where `run` may have saved files; each once */
    saved_run_list saved_runs;
    text_list passed_over;          /* files in a folder that are of no use, each with the reason */
    struct table seen;              /* by device and inode */
    struct table named, named_runs; /* the paths given, and the saved runs among them */
};

/* Logs go into the facts, traces into the reader. False after a message on stderr. */
bool read_inputs(struct inputs *inputs, char *const *paths, size_t count);
