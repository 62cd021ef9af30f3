/* Python's exceptions, and the last one that is no GPU failure. */
#pragma once

#include "analyzer/readers/log/tracebacks.h"

/* All zeros is the start. */
struct exceptions {
    struct logged_exception {
        int64_t line, rank; /* the line is 0 for none, or once a GPU failure has claimed it */
        char message[MESSAGE_BYTES];
        struct stack_text stack;
    } last_two[2];
    unsigned latest;  /* which of them */
    uint64_t judged;  /* a hash of the latest line with an exception */
    bool passed_over; /* that line is a warning, or only passes on another process's end */
};

struct logged_exception *latest_exception(struct exceptions *exceptions);

/* Sets line->exception. */
void find_exception(struct line *line);

/* Keeps the line's exception, and takes the frames from `stack`. */
void read_exception(struct exceptions *exceptions, struct stack_text *stack, struct line *line);

/* True if the line is still part of the latest exception, which then counts as a GPU failure. */
bool claim_exception(struct exceptions *exceptions, const struct line *line);

void finish_exceptions(struct exceptions *exceptions, struct facts *facts);
