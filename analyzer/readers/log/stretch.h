/* What is kept of the lines between two breaks. A run is one such stretch, or a few in a row. */
#pragma once

#include "analyzer/readers/log/endings.h"
#include "analyzer/readers/log/exceptions.h"
#include "analyzer/readers/log/nccl_lines.h"
#include "analyzer/readers/log/run_breaks.h"
#include "analyzer/readers/log/timeouts.h"

struct stretch {
    /* Its hints, assertions, core dumps and Xids. All that the stretch keeps is in this arena. */
    struct facts seen;
    struct logged_failures failures;
    struct exceptions exceptions;
    struct ending_parser endings;
    struct nccl_lines nccl;
    struct timeouts timeouts;
    struct kept_line {
        int64_t number; /* 0 for none */
        struct progress progress;
        char text[ENDING_QUOTE_BYTES];
    } unknown_error, finish;

    enum run_break began_by;
    int64_t first_line_in_file;
    struct progress progress_before; /* at the end of the stretch before it */
    struct run_end end;
    bool continues_run; /* the break before it turned out to be none */
};

struct stretch *stretch_create(void);
void stretch_destroy(struct stretch *stretch);

/* Of each, the latest stands. */
void keep_unknown_error(struct stretch *stretch, struct line *line);
void keep_finish(struct stretch *stretch, struct line *line);

/* `progress` is the log's at the end of the stretch's run, and `source` the log's name. */
void add_stretch_facts(struct stretch *stretch, struct facts *facts, const char *source,
                       struct progress progress);
