/* Counts each distinct failure while the log streams by. */
#pragma once

#include "analyzer/base/table.h"
#include "analyzer/readers/log/line.h"
#include "analyzer/readers/log/parsed_error.h"
#include "analyzer/readers/log/progress.h"
#include "analyzer/readers/log/tracebacks.h"

/* A distinct failure of one rank. */
struct logged_failure {
    struct parsed_error error; /* of its latest occurrence */
    int64_t rank, count, first_line, line;
    struct progress progress_before; /* the log's progress at its latest occurrence */
    bool retried;
    char message[MESSAGE_BYTES];
    size_t first_line_length; /* of the message; 0 if it is not worth quoting */
    char *stack;              /* a stack_text's rows, or NULL */
    const char *reason;
    bool reason_has_rank; /* it holds only if this failure turns out to be of `reason_rank` */
    int64_t reason_rank;
    const struct cudnn_call *cudnn_call; /* or NULL */
};

struct logged_failures {
    struct arena *arena;
    LIST(struct logged_failure *) list;
    struct table by_key;
    struct logged_failure *wrapping; /* one whose message may go on in the next line */
    const struct logged_failure *latest_error;
    struct progress progress, progress_at_failure;
};

/* NULL if there are too many distinct ones. */
struct logged_failure *count_failure(struct logged_failures *failures, struct line *line,
                                     const struct parsed_error *error);
void count_failure_again(struct logged_failures *failures, struct logged_failure *failure,
                         int64_t line);

/* Moves the frames to the failure. */
void take_stack(struct logged_failures *failures, struct logged_failure *failure,
                struct stack_text *stack);

/* Terminals and PowerShell wrap the long messages that hold an allocator's figures. */
void continue_message(struct logged_failures *failures, struct line *line);

/* For a line on which the job says that it tries another way. */
void note_retry(struct logged_failures *failures, struct line *line);

/* Whether an abort at that line comes of the latest error, which was only logged. */
bool abort_follows_error(const struct logged_failures *failures, int64_t line);
