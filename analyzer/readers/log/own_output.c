#include "analyzer/readers/log/own_output.h"

#include <string.h>

#include "analyzer/base/text.h"
#include "analyzer/knowledge/catalogue.h"
#include "analyzer/knowledge/own_output.h"

enum {
    /* Other ranks may write so many lines into the middle of a report. */
    NEAR_LINES = 20,
    LABEL_KEYWORD = 1 << 16, /* above any other keyword's row */
};

/* Each is padded to ten columns, as in attach's rows. The other commands pad to eleven. */
static const char *const labels[] = {
    "Also      ", "Because   ", "Call      ", "Cause     ", "Collective", "Compiled  ",
    "Could be  ", "Do        ", "Driver    ", "Ended     ", "Failed    ", "Failures  ",
    "Growing   ", "Held by   ", "Import    ", "In flight ", "In library", "Inside    ",
    "Launched  ", "Missing   ", "Or else   ", "Pending   ", "Problem   ", "Reason    ",
    "Ruled out ", "Seen      ", "Skip      ", "Unchecked ", "Visible   ", "Waiting   ",
    "Where     "};

// clang-format off
static struct pattern message_start = PATTERN("(?<![/.-])" OWN_LINE_START);

/* "BAD INDEX (likely): ...", or the first line of a summary. */
static struct pattern headline = PATTERN(
    "\\b(?:[A-Z][A-Z ,]{2,40}? \\((?:certain|likely|possible)\\)(?=:|$)"
    "|cause=[a-z-]++ confidence=[a-z]++ action=)");

#define SECOND_KEY "\"(?:verdict|stuck_after|good)\":"
/* Group 1 is set if the whole document is on this line. */
static struct pattern json_start = PATTERN("\"format\": ?\\d++,(?:$|( ?" SECOND_KEY "))");

/* The lines that may follow a line of our own. \G is at the margin. */
#define ANY_LABEL(width) "(?!ERROR|WARNING|FATAL|CRITICAL)(?=[\\w -]{" width "} \\S)[A-Za-z][\\w-]*+(?: \\w++)? "
static struct {
    enum own_part after, starts;
    bool adjacent; /* the shape is common enough that nothing else may come between */
    struct pattern shape;
} followers[] = {
    {OWN_JSON_START, OWN_JSON, false, PATTERN("\\G  " SECOND_KEY)},
    {OWN_JSON, OWN_JSON, false, PATTERN("\\G  ++(?:[\"{}\\]\\d-]|\\[\\]?,?$|null|true|false)")},
    {OWN_JSON, OWN_TEXT, false, PATTERN("\\G}$")},
    {OWN_THREAD, OWN_THREAD, false, PATTERN("\\G {6}\\S")},
    {OWN_TEXT, OWN_THREAD, false, PATTERN("\\G  (?:thread \\d++ \\(|\\d++ threads )")},
    {OWN_TEXT, OWN_TEXT, false, PATTERN("\\G(?:(?:rank|pid)s? [\\d,-]++ \\(|Failure \\d++ of \\d++: )")},
    {OWN_TEXT, OWN_TEXT, false, PATTERN("\\G(?: {11,12}| {21})\\S")},                   /* a row goes on */
    {OWN_TEXT, OWN_TEXT, false, PATTERN("\\G[\\w .+]*, built (?:for|without) CUDA")},   /* doctor */
    {OWN_TEXT, OWN_TEXT, true, PATTERN("\\G(?:" ANY_LABEL("10") "|  " ANY_LABEL("9") ") ")},
    {OWN_TEXT, OWN_TEXT, true, PATTERN("\\G(?:cudnn-part |  Unchecked )")},
};
// clang-format on

void add_own_output_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_OWN_OUTPUT,
                    WORDS(OWN_LINE_START, " (certain)", " (likely)", " (possible)", " confidence=",
                          "\"format\":", cause_title(CAUSE_NONE), cause_title(CAUSE_UNKNOWN)));
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        matcher_add(matcher, labels[i], strlen(labels[i]), KEYWORD_OWN_OUTPUT,
                    LABEL_KEYWORD + (int)i);
}

static bool recognise(struct own_output *own, struct line *line, const char *margin,
                      enum own_part part)
{
    own->line = line->number;
    own->margin = margin > line->whole ? (size_t)(margin - line->whole) : 0;
    own->part = part;
    line->unrepeatable = true;
    line_follow(line, 3);
    return true;
}

bool is_near_own_output(const struct own_output *own, const struct line *line)
{
    return own->line && line->number - own->line <= NEAR_LINES;
}

static void cut_line(struct line *line, const char *at)
{
    line->end = line->whole + (at - line->whole);
    *line->end = 0;
    size_t kept = 0;
    line->keywords = 0;
    for (size_t i = 0; i < line->hit_count; i++)
        if (line->hits[i].end <= at) {
            line->keywords |= line->hits[i].kind;
            line->hits[kept++] = line->hits[i];
        }
    line->hit_count = kept;
}

/* Where a row with one of the labels has its margin, or NULL. */
static const char *labelled_margin(const struct own_output *own, const struct line *line)
{
    EACH_HIT (hit, line, KEYWORD_OWN_OUTPUT) {
        if (hit->row < LABEL_KEYWORD ||
            !text_starts_with(hit->start, labels[hit->row - LABEL_KEYWORD]))
            continue;
        /* A prefix that is not known may come first, but only near other output of ours. */
        bool near = is_near_own_output(own, line);
        if (hit->start != line->text && !near)
            continue;
        if (hit->end[0] == ' ' && hit->end[1] != ' ')
            return hit->start;
        if (near && hit->end[0] != ' ' && hit->start - line->whole >= 2 && hit->start[-1] == ' ' &&
            hit->start[-2] == ' ')
            return hit->start - 2;
    }
    return NULL;
}

/* Two verdicts are printed without a confidence. */
static const char *find_headline(const struct line *line)
{
    struct match match;
    if (line_matches(line, &headline, &match))
        return match.group[0].start;
    EACH_HIT (hit, line, KEYWORD_OWN_OUTPUT)
        if (text_starts_with(hit->start, cause_title(CAUSE_NONE)) ||
            text_starts_with(hit->start, cause_title(CAUSE_UNKNOWN)))
            return hit->start;
    return NULL;
}

/* The lines that can be known without the ones before them. */
static bool starts_own_output(struct own_output *own, struct line *line)
{
    struct match match;
    const char *margin = labelled_margin(own, line);
    if (margin)
        return recognise(own, line, margin, OWN_TEXT);
    if ((margin = find_headline(line))) {
        own->verdict_seen = true;
        return recognise(own, line, margin, OWN_TEXT);
    }
    if (line_matches(line, &json_start, &match))
        return recognise(own, line,
                         match.group[0].start - (match.group[0].start - line->whole >= 2 ? 2 : 0),
                         match.group[1].start ? OWN_TEXT : OWN_JSON_START);
    if (!line_matches(line, &message_start, &match))
        return false;
    if (match.group[0].start == line->text)
        return recognise(own, line, line->text, OWN_TEXT);
    cut_line(line, match.group[0].start);
    return false;
}

static bool follows_at(struct own_output *own, struct line *line, const char *margin)
{
    /* doctor puts a blank line and a title between its groups of rows. */
    bool adjacent = line->number - own->line <= 2;
    for (size_t i = 0; i < COUNT_OF(followers) && margin < line->end; i++)
        if ((followers[i].after == own->part || followers[i].after == OWN_TEXT) &&
            (adjacent || !followers[i].adjacent) &&
            line_matches_at(line, margin, &followers[i].shape, NULL))
            return recognise(own, line, margin, followers[i].starts);
    return false;
}

static bool continues_own_output(struct own_output *own, struct line *line)
{
    /* A prefix may change its width, as a timestamp without its last zeros does. */
    const char *prefix_end = line->text - line->indent;
    size_t length = (size_t)(line->end - line->whole);
    return (own->margin < length && follows_at(own, line, line->whole + own->margin)) ||
           (own->margin && prefix_end > line->whole &&
            (follows_at(own, line, prefix_end) || follows_at(own, line, prefix_end + 1)));
}

bool is_own_output(struct own_output *own, struct line *line)
{
    return (is_near_own_output(own, line) && continues_own_output(own, line)) ||
           (line->keywords & KEYWORD_OWN_OUTPUT && starts_own_output(own, line));
}

size_t own_report_length(const char *bytes, size_t length)
{
    const char *end = bytes + length;
    const char *next = bytes_start_with(bytes, length, OWN_LINE_START)
                           ? memmem(bytes, length, "\n" OWN_LINE_START, strlen("\n" OWN_LINE_START))
                           : NULL;
    if (!next ||
        !(bytes_start_with(next + 1, (size_t)(end - next - 1), OWN_LINE_START OWN_REPORT_SAVED) ||
          bytes_start_with(next + 1, (size_t)(end - next - 1),
                           OWN_LINE_START OWN_REPORT_NOT_SAVED)))
        return 0;
    const char *line_end = memchr(next + 1, '\n', end - next - 1);
    return line_end ? (size_t)(line_end + 1 - bytes) : 0;
}
