#include "analyzer/readers/log/filter.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/readers/log/assertions.h"
#include "analyzer/readers/log/core_dumps.h"
#include "analyzer/readers/log/endings.h"
#include "analyzer/readers/log/errors.h"
#include "analyzer/readers/log/exceptions.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/keywords.h"
#include "analyzer/readers/log/own_output.h"
#include "analyzer/readers/log/prefix.h"
#include "analyzer/readers/log/tracebacks.h"

enum {
    PICKED_SLOTS = 1 << 12,
    FRAME_BYTES = 512,
    TRACEBACK_FRAMES = 5,
    PREFIX_BYTES = 64,
};

struct log_filter {
    struct matcher matcher;
    int64_t lines;
    int lines_to_follow;
    struct own_output own_output;
    struct tracebacks tracebacks;
    struct status_cache statuses;
    struct assertion_parser assertions;
    struct ending_parser endings;
    char traceback[(TRACEBACK_FRAMES + 1) * (FRAME_BYTES + 2 * PREFIX_BYTES)];
    bool hinted[SYMPTOM_COUNT];
    char frame[FRAME_BYTES];       /* the latest */
    uint64_t picked[PICKED_SLOTS]; /* hashes, so that a flood of one warning is parsed once */
};

struct log_filter *log_filter_create(struct arena *arena)
{
    struct log_filter *filter = arena_alloc(arena, sizeof *filter);
    filter->matcher.arena = filter->statuses.arena = filter->endings.store.arena = arena;
    add_phrase_keywords(&filter->matcher);
    add_status_keywords(&filter->matcher);
    add_assertion_keywords(&filter->matcher);
    add_core_dump_keywords(&filter->matcher);
    add_traceback_keywords(&filter->matcher);
    add_ending_keywords(&filter->matcher);
    add_own_output_keywords(&filter->matcher);
    return filter;
}

static bool is_first_hint(struct log_filter *filter, const struct line_errors *errors)
{
    bool first = false;
    for (size_t i = 0; i < errors->hint_count; i++) {
        first |= !filter->hinted[errors->hints[i]];
        filter->hinted[errors->hints[i]] = true;
    }
    return first;
}

static struct filtered_line classify(struct log_filter *filter, struct line *line)
{
    struct parsed_error error;
    if (tells_of_core_dump(line) ||
        (line->keywords & KEYWORD_ASSERTION && parse_assertion(&filter->assertions, line, &error)))
        return (struct filtered_line){.kind = LINE_ASSERTION};
    struct traceback_context traceback = {0};
    struct line_errors errors = parse_errors(&filter->statuses, line, &traceback);
    if (errors.failed)
        return (struct filtered_line){.kind = LINE_ERROR};
    traceback.raised_in = stack_innermost_file(stack_of(&filter->tracebacks, line), line);
    if (traceback.raised_in.start && line->keywords & KEYWORD_PHRASE &&
        parse_errors(&filter->statuses, line, &traceback).failed)
        return (struct filtered_line){LINE_ERROR, filter->frame};
    return (struct filtered_line){.kind = is_first_hint(filter, &errors) ? LINE_HINT : LINE_PLAIN};
}

/* Writes the traceback again, with only the frames that a report needs. */
static const char *shorten_traceback(struct log_filter *filter, const struct line *line,
                                     const struct stack_text *stack)
{
    struct arena scratch = {0};
    python_stack frames =
        stack_frames(&scratch, arena_strndup(&scratch, stack->rows, stack->length));
    const struct python_frame *users = user_frame(&frames);
    char prefix[PREFIX_BYTES] = "", *end = filter->traceback;
    if (line->rank != UNKNOWN)
        snprintf(prefix, sizeof prefix, "[rank%" PRId64 "]: ", line->rank);
    end += sprintf(end, "%s%sTraceback (most recent call last):", prefix,
                   stack->is_original ? "Original " : "");
    for (size_t i = frames.count; i--;) {
        const struct python_frame *frame = &frames.items[i];
        if (i == frames.count - 1 || frame == users || i < TRACEBACK_FRAMES - 2)
            end += sprintf(end, "\n%s  File \"%s\", line %d, in %s", prefix, frame->file,
                           frame->line, frame->function ?: "?");
    }
    arena_release(&scratch);
    return filter->traceback;
}

/* Exceptions that a job catches can come all week, and would use up the room. */
static bool may_have_ended_it(const struct logged_ending *ending, const struct stack_text *stack)
{
    return ending->kind != LOGGED_EXCEPTION || ending->start == STARTS_AT_TOP ||
           stack->is_original || ending->error > HOST_ERROR_SECONDHAND;
}

static struct filtered_line pick_ending(struct log_filter *filter, struct line *line)
{
    struct stack_text *stack = stack_of(&filter->tracebacks, line);
    const struct kept_ending *kept = read_ending(&filter->endings, line, stack);
    if (!kept || !may_have_ended_it(&kept->ending, stack))
        return (struct filtered_line){.kind = LINE_PLAIN};
    bool raised = kept->ending.kind == LOGGED_EXCEPTION || kept->ending.start == STARTS_AT_TOP;
    return (struct filtered_line){
        LINE_ENDING, raised && stack->length ? shorten_traceback(filter, line, stack) : NULL};
}

static struct filtered_line parse(struct log_filter *filter, struct line *line)
{
    struct filtered_line result = {.kind = LINE_PLAIN};
    strip_prefixes(line);
    if (is_own_output(&filter->own_output, line))
        return result;
    if (read_crash_stack(&filter->endings.store, &filter->endings.dump, line))
        return (struct filtered_line){
            .kind = filter->endings.dump.part == IN_CRASHED_THREAD ? LINE_ENDING : LINE_PLAIN};
    find_exception(line);
    if (read_traceback(&filter->tracebacks, line))
        copy_text(filter->frame, sizeof filter->frame, (struct span){line->whole, line->end});
    if (line->is_source)
        return result;
    struct filtered_line ending = pick_ending(filter, line);
    result = classify(filter, line);
    if (result.kind < ending.kind)
        result = ending;
    if (line->exception)
        stack_of(&filter->tracebacks, line)->length = 0;
    return result;
}

/* Colour codes would part a phrase from its word boundary, and tabs would part a traceback's rows.
 */
static void clean_line(char *text)
{
    static struct pattern colour = PATTERN("^\\e\\[[0-?]{0,30}+[@-~]");
    struct match match;
    char *kept = strpbrk(text, "\033\t");
    if (!kept)
        return;
    for (const char *at = kept; *at;)
        if (*at == '\033' && pattern_find(&colour, at, &match))
            at = match.group[0].end;
        else
            *kept++ = *at++ == '\t' ? ' ' : at[-1];
    *kept = 0;
}

struct filtered_line log_filter_line(struct log_filter *filter, char *text)
{
    struct line line;
    clean_line(text);
    find_keywords(&filter->matcher, &line, text, ++filter->lines);
    bool followed = filter->lines_to_follow > 0;
    filter->lines_to_follow -= followed;
    if (!line.keywords && !followed)
        return (struct filtered_line){.kind = LINE_PLAIN};

    uint64_t hash = hash_without_digits(text, (size_t)(line.end - text));
    uint64_t *picked = &filter->picked[hash / 2 % PICKED_SLOTS];
    if (*picked == hash && !followed)
        return (struct filtered_line){.kind = LINE_PLAIN};
    struct filtered_line result = parse(filter, &line);
    if (result.kind != LINE_PLAIN || !(line.unrepeatable || line.exception))
        *picked = hash;
    if (line.lines_to_follow > filter->lines_to_follow)
        filter->lines_to_follow = line.lines_to_follow;
    return result;
}
