#include "analyzer/readers/log/crash_dumps.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    MOST_DUMPS = 16, /* of one signal, with no rank */
    GAP_LINES = 40,  /* that other processes may write into the middle of one */
};

/* Modules/faulthandler.c and Python/traceback.c in CPython. */
static struct pattern heading = PATTERN("Fatal Python error: (.+)");
static struct pattern thread =
    PATTERN("^(?:(Current thread|Stack)|Thread) .{0,80}?\\(most recent call first\\):$");
static struct pattern frame =
    PATTERN("^File \"([^\"]{1,400}+)\", line (\\d{1,9}+) in (\\S{1,100}+)$");

void add_crash_dump_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_CRASH_DUMP, WORDS("Fatal Python", "recent call first"));
}

struct kept_ending *read_crash_heading(struct ending_store *store, struct crash_dump *dump,
                                       struct line *line)
{
    struct match match;
    if (!(line->keywords & KEYWORD_CRASH_DUMP) || !line_matches(line, &heading, &match))
        return NULL;
    int signal = signal_called(match.group[1].start);
    bool mixed = dump->kept && line->number - dump->line <= GAP_LINES && !dump->length;
    int64_t variant = signal * MOST_DUMPS + dump->count++ % MOST_DUMPS;
    struct ending_key key = {LOGGED_CRASH, line->rank, UNKNOWN, variant};
    dump->kept = signal ? keep_ending(store, key, line, match.group[0].start) : NULL;
    dump->line = line->number;
    dump->length = 0;
    dump->part = mixed ? PAST_CRASHED_THREAD : BEFORE_THREADS;
    if (dump->kept)
        dump->kept->ending.signal = signal;
    return dump->kept;
}

static void add_frame(struct ending_store *store, struct crash_dump *dump,
                      const struct match *match)
{
    dump->rows[dump->length] = '\0';
    put_outer_frame(dump->rows, match->group[1], match->group[2], match->group[3]);
    dump->length = strlen(dump->rows);
    keep_ending_stack(store, dump->kept, dump->rows, dump->length);
}

/* The main thread comes last, so its stack stands unless one is marked as the crashed one. */
static void start_thread(struct crash_dump *dump, bool crashed)
{
    if (dump->part >= IN_CRASHED_THREAD) {
        dump->part = PAST_CRASHED_THREAD;
        return;
    }
    dump->part = crashed ? IN_CRASHED_THREAD : IN_OTHER_THREAD;
    dump->length = 0;
    dump->kept->ending.other_thread = !crashed;
    if (dump->kept->rows)
        dump->kept->rows[0] = '\0';
}

bool is_in_crash_dump(const struct crash_dump *dump, const struct line *line)
{
    return dump->kept && line->number - dump->line <= GAP_LINES;
}

bool read_crash_stack(struct ending_store *store, struct crash_dump *dump, struct line *line)
{
    struct match match;
    if (!is_in_crash_dump(dump, line) || !(line->keywords & (KEYWORD_CRASH_DUMP | KEYWORD_FRAME)))
        return false;
    bool is_own = line->rank == dump->kept->ending.rank;
    if (line_matches(line, &thread, &match)) {
        if (is_own)
            start_thread(dump, match.group[1].start);
    } else if (!line_matches(line, &frame, &match)) {
        return false;
    } else if (is_own && (dump->part == IN_OTHER_THREAD || dump->part == IN_CRASHED_THREAD)) {
        add_frame(store, dump, &match);
    }
    dump->line = line->number;
    line->unrepeatable = true;
    return true;
}
