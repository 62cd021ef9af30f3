/* Python's frames, as the interpreter, IPython and rich print them. */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/line.h"

enum {
    STACK_BYTES = 3072,
    OPEN_STACKS = 16, /* ranks whose tracebacks may be interleaved */
};

/* A traceback as rows of file, line and function between tabs, outermost first. */
struct stack_text {
    size_t length, last_row;
    int64_t line;        /* of its latest frame */
    int indent;          /* of that frame */
    bool numbers_source; /* as IPython and rich do */
    bool awaits_message; /* the interpreter's heading was seen, and no exception since */
    bool is_original;    /* its heading says that it is a worker's, quoted by its parent */
    bool is_chained;     /* its exception came of the one before */
    int64_t link_line;   /* of the words that say so */
    int64_t rank;
    enum traceback_start start;
    char unnumbered[256]; /* a frame whose line number IPython gives further down */
    char rows[STACK_BYTES];
};

/* All zeros is the start. */
struct tracebacks {
    struct stack_text by_rank[OPEN_STACKS];
    /* A logger puts its prefix before a traceback's heading alone. */
    bool lends_rank;
    int64_t heading_rank;
};

void add_traceback_keywords(struct matcher *matcher);

/* Marks quoted code as such. True if the line is a frame. */
bool read_traceback(struct tracebacks *tracebacks, struct line *line);

/* The same for a line that is laid out as a traceback's. False if it is none in this place. */
bool repeat_traceback_line(struct tracebacks *tracebacks, struct line *line);

/* Copies no more of the rows than it has. */
void copy_stack(struct stack_text *to, const struct stack_text *from);

/* The frames that the line's rank has printed, and that nothing has taken yet. */
struct stack_text *stack_of(struct tracebacks *tracebacks, const struct line *line);

/* Whether the line is near enough to the last frame to be the traceback's message. */
bool stack_ends_at(const struct stack_text *stack, const struct line *line);

/* The file of the last frame, if the line comes soon after it. */
struct span stack_innermost_file(const struct stack_text *stack, const struct line *line);

/* For stacks that are printed innermost first. `rows` has STACK_BYTES, and is left as it is if
 * full. */
void put_outer_frame(char *rows, struct span file, struct span line, struct span function);

/* NULL gives no frames. */
python_stack stack_frames(struct arena *arena, const char *rows);
