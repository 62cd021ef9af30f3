/* What the parsers of endings keep: the latest of each kind for each process, within limits. */
#pragma once

#include "analyzer/base/table.h"
#include "analyzer/readers/log/progress.h"
#include "analyzer/readers/log/tracebacks.h"

enum {
    ENDING_QUOTE_BYTES = 400
};

struct kept_ending {
    struct logged_ending ending; /* without its texts, which are below */
    struct progress progress;    /* the log's count when it was read */
    char quote[ENDING_QUOTE_BYTES];
    char *earlier_quote; /* or NULL */
    char *rows;          /* as in struct stack_text; or NULL */
};

/* All zeros, but for the arena, is the start. */
struct ending_store {
    struct arena *arena;
    struct table by_key;
    LIST(struct kept_ending *) list;
    size_t stacks;
    struct progress progress, progress_at_latest;
};

struct ending_key {
    int64_t kind, rank, pid;
    int64_t variant; /* parts endings of one kind and process that must not replace each other */
};

/* The one kept under that key, or NULL. */
struct kept_ending *find_ending(const struct ending_store *store, struct ending_key key);

/* Starts the one under that key anew, quoting `quote`. NULL if there is no more room. */
struct kept_ending *keep_ending(struct ending_store *store, struct ending_key key,
                                struct line *line, const char *quote);

/* Copies the rows, if there is room for another stack. */
void keep_ending_stack(struct ending_store *store, struct kept_ending *kept, const char *rows,
                       size_t length);

/* `progress` is the log's at the end of the run. */
void add_ending_facts(const struct ending_store *store, struct facts *facts, const char *source,
                      struct progress progress);
