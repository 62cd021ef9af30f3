/* Hands each line to the parsers that it concerns. What they keep is bounded, however long the log.
 */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/progress.h"

struct reader;

/* What a line added to the counts, so that a repeat of it need not be parsed. */
struct line_effect {
    struct logged_failure *failure;
    struct progress progress;
    int64_t stretch; /* how many breaks between runs came before it */
    struct layout layout;
    bool repeatable;
    bool is_own_output;
};

struct line_place {
    int64_t order; /* among all the logs; a carriage return counts as a line's end too */
    int64_t in_file;
};

/* It lives in `scratch`. `run` is as for log_read_descriptor(). */
struct reader *reader_create(struct arena *scratch, struct facts *facts, size_t run);
void reader_destroy(struct reader *reader);

/* Only a line with one of the wanted keywords need be read, unless the reader wants every line. */
const struct matcher *reader_matcher(const struct reader *reader);
unsigned reader_wanted_keywords(const struct reader *reader);
bool reader_wants_every_line(const struct reader *reader);

/* May change the text. With `hurry`, lines are no longer joined where a console may have wrapped.
 */
struct line_effect reader_read_line(struct reader *reader, char *text, struct line_place place,
                                    bool hurry);
/* False if the line must be read again. */
bool reader_repeat_line(struct reader *reader, const struct line_effect *effect, int64_t order);

/* The same for a text whose layout is of a known sort. A traceback's need not end in a NUL. */
bool reader_read_laid_out(struct reader *reader, const struct layout *layout, char *text,
                          size_t length, int64_t order);

/* Adds what was counted to the facts. `source` is the log's name, and `lines` its length. */
void reader_finish(struct reader *reader, const char *source, int64_t lines);
