/*
 * Recognises cudnnwatch's own output in a log. It quotes errors and lists the causes that were
 * ruled out, so it must not be read as the job's.
 */
#pragma once

#include "analyzer/readers/log/line.h"

/* All zeros is the start. */
struct own_output {
    int64_t line;  /* of the latest line that was recognised */
    size_t margin; /* how wide a launcher's prefix was there */
    enum own_part {
        OWN_TEXT,
        OWN_THREAD,     /* attach's frames of one thread */
        OWN_JSON_START, /* "format" was seen, which other documents have too */
        OWN_JSON,
    } part;
    bool verdict_seen;
};

void add_own_output_keywords(struct matcher *matcher);

/* Whether the line may go on with output of our own. */
bool is_near_own_output(const struct own_output *own, const struct line *line);

/* True if the line is cudnnwatch's. A message that is glued to a line of the job's is cut off. */
bool is_own_output(struct own_output *own, struct line *line);

/* The length of the report, framed by `run`, that the bytes start with; 0 if they start with none.
 */
size_t own_report_length(const char *bytes, size_t length);
