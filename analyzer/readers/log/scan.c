#include "analyzer/readers/log/scan.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/line.h"

enum {
    BEFORE_KEYWORD = 1024, /* how much of an overlong line is read before its keyword */
    OVERLAP = 128, /* longer than any keyword, so that none is lost where such a line is cut */
    HELD_BYTES = 2 * LINE_BYTES,
    LONGEST_ESCAPE = 32,
    /* After so many lines with keywords, those that differ only in their digits are parsed once. */
    FLOOD_LINES = 20000,
    DENSE_LINES = 4,
    MEMO_SLOTS = 1 << 14,
};

struct memo {
    uint64_t hash;
    struct line_effect effect;
};

struct scan {
    struct reader *reader;
    const char *counted; /* the line number is right for this place */
    struct line_place place;
    int64_t taken_order, parsed;
    int dense_lines; /* so many more are looked up as they come, which is faster than a search */
    bool skipping;   /* the rest of an overlong line of cudnnwatch's own */
    struct memo memos[MEMO_SLOTS];
    char line[LINE_BYTES + 1];
    char text[HELD_BYTES + INPUT_BLOCK_BYTES + 1];
};

typedef unsigned char bytes16 __attribute__((vector_size(16)));

static int64_t count_newlines(const char *text, const char *end)
{
    int64_t count = 0;
    while (end - text >= 256) {
        bytes16 sums = {0}, letters;
        for (int round = 0; round < 255 && end - text >= 16; round++, text += 16) {
            memcpy(&letters, text, sizeof letters);
            sums -= (bytes16)(letters == '\n');
        }
        for (int i = 0; i < 16; i++)
            count += sums[i];
    }
    for (; text < end && (text = memchr(text, '\n', (size_t)(end - text))); text++)
        count++;
    return count;
}

/* Drops colour and cursor codes. One that the block's end cuts is left for the next call. */
static char *strip_escapes(char *text, char *end)
{
    char *kept = memchr(text, '\033', (size_t)(end - text));
    if (!kept)
        return end;
    for (char *at = kept; at < end;) {
        char *last = at + 2;
        while (last < end && last - at < LONGEST_ESCAPE && *last >= '0' && *last <= '?')
            last++;
        if (last < end && at[1] == '[' && *last >= '@')
            at = last + 1;
        else
            *kept++ = *at++;
        char *next = memchr(at, '\033', (size_t)(end - at));
        size_t length = (size_t)((next ? next : end) - at);
        memmove(kept, at, length);
        kept += length;
        at += length;
    }
    return kept;
}

/* Tabs, and the no-break spaces of text copied from a web page, become spaces. */
static size_t copy_line(char *line, const char *text, size_t length)
{
    char *end = line;
    if (!memchr(text, '\t', length) && !memchr(text, '\xa0', length))
        end = mempcpy(line, text, length);
    else
        for (size_t i = 0; i < length; i++) {
            bool no_break = text[i] == '\xc2' && i + 1 < length && text[i + 1] == '\xa0';
            *end++ = no_break || text[i] == '\t' ? ' ' : text[i];
            i += no_break;
        }
    while (end > line && end[-1] == ' ')
        end--;
    *end = 0;
    return (size_t)(end - line);
}

static void count_lines_to(struct scan *scan, const char *text)
{
    int64_t count =
        text == scan->counted + 1 ? text[-1] == '\n' : count_newlines(scan->counted, text);
    scan->place.order += count;
    scan->place.in_file += count;
    scan->counted = text;
}

/* Two lines may hash alike by chance. */
static bool fits_layout(const struct layout *layout, size_t length)
{
    return length > layout->text && length >= layout->rank && length >= layout->file_end &&
           length >= layout->number_end && length >= layout->function_end;
}

static bool repeat_line(struct scan *scan, const struct line_effect *effect, const char *text,
                        size_t length)
{
    struct reader *reader = scan->reader;
    if (!effect->layout.sort)
        return !reader_wants_every_line(reader) &&
               reader_repeat_line(reader, effect, scan->place.order);
    if (!fits_layout(&effect->layout, length))
        return false;
    bool of_cudnn = effect->layout.sort == LAID_OUT_AS_CUDNN_ENTRY;
    scan->dense_lines = of_cudnn ? DENSE_LINES : 0;
    if (of_cudnn)
        copy_line(scan->line, text, length);
    return reader_read_laid_out(reader, &effect->layout,
                                of_cudnn ? scan->line : scan->text + (text - scan->text), length,
                                scan->place.order);
}

static void take_line(struct scan *scan, const char *text, const char *end)
{
    struct reader *reader = scan->reader;
    size_t length = (size_t)(end - text);
    if (text > scan->counted)
        count_lines_to(scan, text);
    scan->counted = end > scan->counted ? end : scan->counted; /* no line holds a newline */
    /* Lines that a carriage return or their length has cut apart still need an order. */
    scan->place.order += scan->place.order == scan->taken_order;
    scan->taken_order = scan->place.order;

    bool flooded = ++scan->parsed > FLOOD_LINES;
    uint64_t hash = flooded ? hash_without_digits(text, length) : 0;
    struct memo *memo = &scan->memos[hash / 2 % MEMO_SLOTS];
    scan->dense_lines -= scan->dense_lines > 0;
    if (hash && memo->hash == hash && repeat_line(scan, &memo->effect, text, length))
        return;
    bool was_followed = reader_wants_every_line(reader);
    bool unchanged = copy_line(scan->line, text, length) == length && !memchr(text, '\t', length);
    struct line_effect effect = reader_read_line(reader, scan->line, scan->place, flooded);
    scan->skipping = effect.is_own_output && length == LINE_BYTES;
    if (hash && (effect.layout.sort ? unchanged : effect.repeatable && !was_followed))
        *memo = (struct memo){hash, effect};
}

/* A carriage return ends a line too: progress bars redraw themselves with it. */
static const char *line_start(const char *earliest, const char *at)
{
    earliest = at - earliest > BEFORE_KEYWORD ? at - BEFORE_KEYWORD : earliest;
    for (const char *end = "\n\r"; *end; end++) {
        const char *found = memrchr(earliest, *end, (size_t)(at - earliest));
        earliest = found ? found + 1 : earliest;
    }
    return earliest;
}

static const char *line_end(const char *start, const char *latest)
{
    latest = latest - start > LINE_BYTES ? start + LINE_BYTES : latest;
    for (const char *end = "\n\r"; *end; end++) {
        const char *found = memchr(start, *end, (size_t)(latest - start));
        latest = found ? found : latest;
    }
    return latest;
}

/* Takes the lines that start before `limit`, and gives the place to go on from. */
static const char *scan_text(struct scan *scan, const char *at, const char *limit, const char *end)
{
    struct reader *reader = scan->reader;
    while (at < limit) {
        if (scan->skipping) {
            if (!(at = memchr(at, '\n', (size_t)(limit - at))))
                return limit;
            scan->skipping = false;
        }
        bool every_line = scan->dense_lines || reader_wants_every_line(reader);
        if (every_line && (*at == '\n' || *at == '\r')) {
            at++;
            continue;
        }
        if (!every_line) {
            struct hit hit;
            if (!matcher_find(reader_matcher(reader), at, end, reader_wanted_keywords(reader), &hit,
                              1))
                return limit;
            at = line_start(at, hit.start);
            if (at >= limit)
                return limit;
        }
        const char *stop = line_end(at, end);
        take_line(scan, at, stop);
        at = stop - at == LINE_BYTES ? stop - OVERLAP : stop;
    }
    return at;
}

struct line_place scan_input(struct arena *scratch, struct input *input, struct reader *reader,
                             int64_t first_line)
{
    struct scan *scan = arena_alloc(scratch, sizeof *scan);
    scan->reader = reader;
    scan->place = (struct line_place){first_line, 1};
    bool ends_line = false;
    char *text = scan->text, *end = text;
    for (bool last = false; !last;) {
        size_t length = input_read(input, end);
        last = !length;
        end = strip_escapes(text, end + length);
        ends_line = end > text ? end[-1] == '\n' : ends_line;
        /* The last line may be unfinished, so it waits for the next block. */
        const char *limit = end;
        if (!last) {
            const char *earliest = end - text > LINE_BYTES ? end - LINE_BYTES : text;
            while (limit > earliest && limit[-1] != '\n' && limit[-1] != '\r')
                limit--;
        }
        scan->counted = text;
        const char *rest = scan_text(scan, text, limit, end);
        count_lines_to(scan, rest);
        memmove(text, rest, (size_t)(end - rest));
        end = text + (end - rest);
    }
    scan->place.in_file -= ends_line;
    return scan->place;
}
