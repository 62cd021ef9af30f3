/* Signs that the job went on, that it finished, or that it aborted. */
#pragma once

#include "analyzer/readers/log/line.h"

enum {
    /* One line is too little: a progress bar draws itself once more as the job dies. */
    ENOUGH_PROGRESS = 2,
    /* More than the ranks' last bars and buffered lines usually add after a fatal error. */
    LASTING_PROGRESS = 40,
};

/* What a line shows, or the sum of that over a log. */
struct progress {
    int64_t shown;  /* 1 for a step, and ENOUGH_PROGRESS for a finished epoch */
    int64_t weight; /* the same, but a line that cannot have waited in a buffer counts for more */
};

/* KEYWORD_PROGRESS, KEYWORD_RETRY, KEYWORD_FINISH and KEYWORD_ABORT. */
void add_progress_keywords(struct matcher *matcher);

struct progress progress_shown(const struct line *line);

/* The job says that its work is done, or that its server is up. */
bool tells_of_finish(const struct line *line);
bool tells_of_serving(const char *finish_line);

static inline void add_progress(struct progress *sum, struct progress more)
{
    sum->shown += more.shown;
    sum->weight += more.weight;
}

static inline bool went_on_since(struct progress then, struct progress now)
{
    return now.shown - then.shown >= ENOUGH_PROGRESS;
}

static inline bool went_far_since(struct progress then, struct progress now)
{
    return now.weight - then.weight >= LASTING_PROGRESS;
}
