/* Finds where one run ends and the next begins, in a log that several runs have appended to. */
#pragma once

#include "analyzer/readers/log/ending_lines.h"
#include "analyzer/readers/log/logged_failures.h"

/* What shows that a new run has begun. */
enum run_break {
    NO_BREAK,
    BREAK_BY_EXCEPTION, /* a second uncaught exception, which may also be another rank's */
    BREAK_BY_PROGRESS,  /* steps after a process's end, which may also be its other stream */
    BREAK_BY_SUMMARY,   /* trouble after a launcher's summary, which may also be another host's */
    BREAK_BY_OPENING,   /* the first line of the log again */
    BREAK_BY_BANNER,
};

/* How far the log shows a run to be over. A later one here says more. */
enum run_stage {
    RUN_GOES_ON,
    RUN_FINISHED,
    RUN_RAISED,       /* at the top of its script, where it may still have been caught */
    RUN_CANNOT_GO_ON, /* it could not start, or its context is dead */
    RUN_ENDED,        /* by the word of its launcher, shell or scheduler */
};

struct run_end {
    enum run_stage state;
    int64_t line_in_file; /* of the latest sign of it */
    struct progress progress;
    uint64_t exception; /* a hash of the latest that was uncaught */
    bool several;       /* it has several processes */
    bool more_to_come;  /* a traceback follows that ending as a matter of course */
    bool has_own_end;   /* one that does not just pass on another process's */
    bool was_killed;
    /* Of the torchrun on the job's first host, which prints one summary in a run. */
    enum {
        NO_SUMMARY,
        IN_SUMMARY,
        AFTER_SUMMARY
    } summary;
    bool follows_summary;
    char quote[ENDING_QUOTE_BYTES];
};

/* All zeros is the start. */
struct run_breaks {
    uint64_t banners_seen;
    char opening[64]; /* a stretch of the log's first line that has no digits */
    int lines_tried;
    int64_t openings_in_run;
};

void add_run_break_keywords(struct matcher *matcher);

/* Runs that append to one file begin alike, so the first fit line becomes a keyword. */
void learn_opening(struct run_breaks *breaks, struct matcher *matcher, struct line *line,
                   bool after_error);

/* False once that line has turned out to be a common one. */
bool opening_is_telling(const struct run_breaks *breaks);

/* Whether the line, which is no quoted code, belongs to a later run than the one of `end`. */
enum run_break find_run_break(struct run_breaks *breaks, struct run_end *end, struct line *line,
                              const struct stack_text *stack, struct progress progress);

void note_summary(struct run_end *end, const struct launcher_summary *summary, struct line *line);

/* Notes what the line says of its run's end. `kept` and `failure` are the line's, or NULL. */
void note_run_end(struct run_end *end, const struct line *line, const struct kept_ending *kept,
                  const struct logged_failure *failure, struct progress progress);
