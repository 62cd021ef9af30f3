/* One line of a log, as it is handed from parser to parser. */
#pragma once

#include "analyzer/base/pattern.h"
#include "analyzer/readers/log/matcher.h"

enum {
    LINE_BYTES = 4096, /* of a longer line, this much around each keyword is read */
    LINE_HITS = LINE_BYTES / 4,
    MESSAGE_BYTES = 1536,
    MOST_OF_A_KIND = 256, /* assertions, Xids, and holders of one GPU */
};

/* Only lines with a keyword are parsed, and each parser gets those with its own kind. */
enum keyword {
    KEYWORD_PHRASE = 1 << 0,
    KEYWORD_STATUS = 1 << 1,
    KEYWORD_TROUBLE = 1 << 2, /* "error", "failed" and the like */
    KEYWORD_ABORT = 1 << 3,
    KEYWORD_FRAME = 1 << 4,
    KEYWORD_ASSERTION = 1 << 5,
    KEYWORD_PROGRESS = 1 << 6,
    KEYWORD_SETUP = 1 << 7,
    KEYWORD_PACKAGE = 1 << 8,
    KEYWORD_GPU = 1 << 9,
    KEYWORD_SMI = 1 << 10,
    KEYWORD_KERNEL_LOG = 1 << 11,
    KEYWORD_CUDNN_LOG = 1 << 12,
    KEYWORD_OWN_OUTPUT = 1 << 13,
    KEYWORD_CORE_DUMP = 1 << 14,
    KEYWORD_ENDING = 1 << 15,
    KEYWORD_CRASH_DUMP = 1 << 16,
    KEYWORD_CHAIN = 1 << 17, /* between two exceptions, of which one led to the other */
    KEYWORD_PEER_LOST = 1 << 18,
    KEYWORD_BANNER = 1 << 19,  /* printed as a run starts */
    KEYWORD_OPENING = 1 << 20, /* of this log's first line */
    KEYWORD_FINISH = 1 << 21,
    KEYWORD_TIMEOUT = 1 << 22,
    KEYWORD_NCCL = 1 << 23,
    KEYWORD_PROGRAM = 1 << 24,
    KEYWORD_WORLD = 1 << 25,
    KEYWORD_RETRY = 1 << 26,
    KEYWORD_LAUNCHER = 1 << 27,
};

/*
 * Where a line's parts are, as offsets. Lines that differ only in their digits have the same
 * layout, so the sorts that come by the million are read through it, with no search.
 */
struct layout {
    enum {
        LAID_OUT_ANYHOW,
        LAID_OUT_AS_HEADING, /* of a traceback */
        LAID_OUT_AS_FRAME,
        LAID_OUT_AS_SOURCE,
        LAID_OUT_AS_CUDNN_ENTRY, /* one that reports no status */
    } sort;
    uint16_t text, indent;
    uint16_t rank; /* plus 1; 0 if it has none */
    uint16_t file, file_end, number, number_end, function, function_end;
};

struct line {
    char *whole, *end; /* *end is NUL */
    const char *text;  /* after any rank and time that a launcher put before it */
    int indent;        /* the spaces just before the text */
    int64_t number;    /* its place in the order of all that was read */
    int64_t number_in_file, rank;
    bool rank_is_stated; /* as the job's, and not as that within some process group */
    unsigned keywords;
    size_t hit_count;

    /* What earlier parsers found. */
    const char *exception; /* where the name of one starts */
    bool is_source;        /* code that a traceback quotes */
    bool in_warning;       /* the rest of a warning that was wrapped */

    struct layout layout;

    /* What the parsers ask of their caller. */
    int lines_to_follow;      /* so many more should be parsed, with a keyword or without */
    bool unrepeatable;        /* a line that differs only in its digits must be parsed too */
    const char *limit_passed; /* why something in it was not kept */

    struct hit hits[LINE_HITS];
};

#define EACH_HIT(hit, line, wanted)                                                                \
    for (const struct hit *hit = (line)->hits; hit < (line)->hits + (line)->hit_count; hit++)      \
        if (hit->kind == (wanted))

static inline struct span line_text(const struct line *line)
{
    return (struct span){line->text, line->end};
}

/* Searches the text after the prefixes. */
static inline bool line_matches(const struct line *line, struct pattern *pattern,
                                struct match *match)
{
    return pattern_find_in(pattern, line_text(line), line->text, match);
}

/* For a pattern that starts with \G. */
static inline bool line_matches_at(const struct line *line, const char *at, struct pattern *pattern,
                                   struct match *match)
{
    return pattern_find_in(pattern, (struct span){line->whole, line->end}, at, match);
}

static inline uint16_t line_offset(const struct line *line, const char *at)
{
    return at ? (uint16_t)(at - line->whole) : 0;
}

static inline void line_follow(struct line *line, int lines)
{
    line->lines_to_follow = lines > line->lines_to_follow ? lines : line->lines_to_follow;
}
