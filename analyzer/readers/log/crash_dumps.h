/* The stacks that Python's faulthandler prints when a signal ends the process. */
#pragma once

#include "analyzer/readers/log/ending_store.h"

/* All zeros is the start. */
struct crash_dump {
    struct kept_ending *kept; /* the one being read, or NULL */
    int64_t count, line;
    enum {
        BEFORE_THREADS,
        IN_OTHER_THREAD,
        IN_CRASHED_THREAD,
        PAST_CRASHED_THREAD, /* or two dumps are mixed, and neither stack can be trusted */
    } part;
    size_t length;
    char rows[STACK_BYTES];
};

void add_crash_dump_keywords(struct matcher *matcher);

/* Starts a dump, if the line is the heading of one. */
struct kept_ending *read_crash_heading(struct ending_store *store, struct crash_dump *dump,
                                       struct line *line);

/* True if the line is one of a dump's stacks. Those run innermost first, so are no traceback. */
bool read_crash_stack(struct ending_store *store, struct crash_dump *dump, struct line *line);

/* Whether the line is near enough to a crash's heading, or its stack, to be part of that. */
bool is_in_crash_dump(const struct crash_dump *dump, const struct line *line);
