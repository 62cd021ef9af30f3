#include "analyzer/readers/log/fields.h"

#include <string.h>

enum {
    QUOTE_BYTES = 300,
    VERSION_BYTES = 40,
    MOST_DIGITS = 18,
};

int64_t number_at(const char *text)
{
    if (!text || !is_digit(*text))
        return UNKNOWN;
    int64_t number = 0;
    for (size_t i = 0; is_digit(text[i]); i++) {
        if (i == MOST_DIGITS)
            return UNKNOWN;
        number = number * 10 + (text[i] - '0');
    }
    return number;
}

int64_t bytes_at(const char *text)
{
    static struct pattern size =
        PATTERN("^(\\d(?:,?\\d)*+)(?:\\.(\\d+))? *(?:([KMGTP])(?:[iB]|(?![A-Za-z])))?");
    struct match match;
    if (!pattern_find(&size, text, &match))
        return UNKNOWN;
    double amount = 0, place = 1;
    for (const char *at = match.group[1].start; at < match.group[1].end; at++)
        amount = *at == ',' ? amount : amount * 10 + (*at - '0');
    for (const char *at = match.group[2].start; at != match.group[2].end; at++)
        amount += (*at - '0') * (place /= 10);
    const char *units = "KMGTP", *unit = match.group[3].start;
    if (unit)
        amount *= (double)(INT64_C(1024) << 10 * (strchr(units, *unit) - units));
    /* Rules add sizes up, so an absurd one must stay far from overflow. */
    const double most = 0x1p54;
    return (int64_t)(amount < most ? amount : most);
}

const char *version_at(struct arena *arena, const char *text)
{
    static struct pattern version = PATTERN("^\\d(?:[\\w+]++|\\.(?=\\w))*+");
    struct match match;
    if (!pattern_find(&version, text, &match))
        return NULL;
    size_t length = span_length(match.group[0]);
    return arena_strndup(arena, text, length < VERSION_BYTES ? length : VERSION_BYTES);
}

const char *field_in(struct pattern *pattern, const char *text)
{
    struct match match;
    return pattern_find(pattern, text, &match) ? match.group[1].start : NULL;
}

const char *copy_span(struct arena *arena, struct span span)
{
    return span.start ? arena_strndup(arena, span.start, span_length(span)) : NULL;
}

void copy_text(char *to, size_t room, struct span from)
{
    size_t length = span_length(from) < room ? span_length(from) : room - 1;
    if (length)
        memcpy(to, from.start, length);
    to[length] = 0;
}

const char *quote_of(struct arena *arena, struct span line)
{
    static struct pattern boilerplate =
        PATTERN(" (?:\\(Triggered internally|If reserved|See docum)");
    struct match match;
    if (pattern_find_in(&boilerplate, line, line.start, &match))
        line.end = match.group[0].start;
    if (span_length(line) <= QUOTE_BYTES)
        return copy_span(arena, line);
    const char *gap = memrchr(line.start + QUOTE_BYTES / 2, ' ', QUOTE_BYTES / 2);
    return arena_printf(arena, "%.*s ...", gap ? (int)(gap - line.start) : QUOTE_BYTES, line.start);
}

static uint64_t mix_sixteen(uint64_t hash, const char *text)
{
    typedef unsigned char bytes16 __attribute__((vector_size(16)));
    bytes16 letters;
    uint64_t halves[2];
    memcpy(&letters, text, sizeof letters);
    letters &= ~((bytes16)((bytes16)(letters - '0') < 10) & 15);
    memcpy(halves, &letters, sizeof halves);
    hash = ((hash ^ halves[0]) * 0x9e3779b97f4a7c15U) ^ (halves[1] * 0xc2b2ae3d27d4eb4fU);
    return hash ^ hash >> 29;
}

uint64_t hash_without_digits(const char *text, size_t length)
{
    uint64_t hash = length;
    if (length < 16) {
        char padded[16] = {0};
        return mix_sixteen(hash, memcpy(padded, text, length)) | 1;
    }
    for (size_t i = 0; i + 16 < length; i += 16)
        hash = mix_sixteen(hash, text + i);
    /* The last piece overlaps the one before, since a copy of any other size is slow. */
    return mix_sixteen(hash, text + length - 16) | 1;
}
