#include "analyzer/readers/log/tracebacks.h"

#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/readers/log/fields.h"

enum {
    NAME_BYTES = 256,
    SOURCE_LINES = 12, /* that may be quoted after a frame */
    MESSAGE_LINES = 3, /* between the last frame and the exception */
};

// clang-format off
#define BOX "\\xe2\\x94\\x82" /* the side of rich's frame */
#define FUNCTION "(?:.*? in +([^( \\xe2]*+))?"

/* The groups are the file, the line and the function. */
static struct {
    struct pattern pattern;
    bool numbers_source;
} frames[] = {
    {PATTERN("File \"([^\"]*+)\", line (\\d++)" FUNCTION), false},
    {PATTERN("^(Cell In.*?), line (\\d++)" FUNCTION), true},
    {PATTERN("^(?:" BOX "|File) (.*?\\.py):(\\d++)" FUNCTION), true},
};

/* Older IPython gives the file and the function, and then points at a line of the source. */
static struct pattern unnumbered_frame = PATTERN("^(.*?\\.py|<ipython-.*?>) in ([^( \\xe2]*+)");
static struct pattern arrow = PATTERN("^-++> *+(\\d+)");
static struct pattern numbered_source = PATTERN("^(?:\\d++(?: |$)|" BOX ")");

/* Code is also pasted with no frame above it, or has lost its indent. */
static struct pattern statement = PATTERN(
    "^(?:(?:raise|except|if|elif|assert|return|def|import|from|#define|#include) "
    "|print\\(|warnings\\.warn\\(|logger\\.|logging\\.|.*?['\"] in str\\(e)");
static struct pattern call_or_assignment = PATTERN("^[\\w.]++(?:\\(.*\\)$|[\\w.,\\[\\] ]* [-+*]?= )");
// clang-format on

void add_traceback_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_FRAME,
                    WORDS("Traceback (most recent", ", line ", ", in ", ".py in ", "> in <",
                          "<ipython-", " in <module>", "\xe2\x94\x82 /"));
}

struct stack_text *stack_of(struct tracebacks *tracebacks, const struct line *line)
{
    return &tracebacks->by_rank[(line->rank + 1) % OPEN_STACKS];
}

bool stack_ends_at(const struct stack_text *stack, const struct line *line)
{
    return stack->length && line->number - stack->line <= MESSAGE_LINES;
}

struct span stack_innermost_file(const struct stack_text *stack, const struct line *line)
{
    if (!stack->length || line->number - stack->line > SOURCE_LINES)
        return (struct span){0};
    const char *row = stack->rows + stack->last_row;
    return (struct span){row, strchrnul(row, '\t')};
}

/* Of a stack too deep to keep, the user's innermost frame stays. */
static void make_room(struct stack_text *stack)
{
    char *rows = stack->rows;
    for (char *end = rows + stack->length; end > rows;) {
        char *before = memrchr(rows, '\n', (size_t)(end - 1 - rows)), path[NAME_BYTES];
        char *row = before ? before + 1 : rows;
        copy_text(path, sizeof path, (struct span){row, strchrnul(row, '\t')});
        if (is_user_file(path)) {
            stack->length = (size_t)(end - row);
            memmove(rows, row, stack->length);
            return;
        }
        end = row;
    }
    stack->length = 0;
}

static enum traceback_start start_in(const char *function)
{
    static struct pattern top = PATTERN("^(?:<module>|_run_module_as_main|_wrap)$");
    static struct pattern aside = PATTERN("^(?:_bootstrap_inner|__del__|_feed|_run_finalizers)$");
    return pattern_find(&top, function, NULL)     ? STARTS_AT_TOP
           : pattern_find(&aside, function, NULL) ? STARTS_ASIDE
                                                  : STARTS_ANYWHERE;
}

static char *put_digits(char *end, int64_t number)
{
    int64_t unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *end++ = (char)('0' + number / unit % 10);
    return end;
}

static void push_frame(struct stack_text *stack, const struct line *line, struct span file,
                       int64_t number, struct span function)
{
    char path[NAME_BYTES], name[NAME_BYTES];
    file.start = span_length(file) < sizeof path ? file.start : file.end - sizeof path + 1;
    copy_text(path, sizeof path, file);
    copy_text(name, sizeof name, function);
    if (!stack->length)
        stack->start = start_in(name);
    stack->rank = line->rank;
    if (stack->length + (size_t)NAME_BYTES * 3 > sizeof stack->rows)
        make_room(stack);
    stack->last_row = stack->length;
    /* By hand, since printf would take a sixth of the time on a log of tracebacks. */
    char *end = stpcpy(stpcpy(stack->rows + stack->length, path), "\t");
    end = put_digits(end, number > 0 ? number % INT32_MAX : 0);
    end = stpcpy(stpcpy(stpcpy(end, "\t"), name), "\n");
    stack->length = (size_t)(end - stack->rows);
    stack->line = line->number;
    stack->unnumbered[0] = 0;
}

static bool read_frame(struct stack_text *stack, struct line *line)
{
    struct match match;
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        if (line_matches(line, &frames[i].pattern, &match)) {
            push_frame(stack, line, match.group[1], number_at(match.group[2].start),
                       match.group[3]);
            stack->numbers_source = frames[i].numbers_source;
            return true;
        }
    if (!line_matches(line, &unnumbered_frame, NULL))
        return false;
    copy_text(stack->unnumbered, sizeof stack->unnumbered, line_text(line));
    stack->line = line->number;
    stack->numbers_source = true;
    line_follow(line, SOURCE_LINES);
    return true;
}

/* IPython and rich quote code with its line numbers, and point at one of them. */
static bool read_numbered_source(struct stack_text *stack, const struct line *line)
{
    struct match number, frame;
    if (!line_matches(line, &arrow, &number))
        return line_matches(line, &numbered_source, NULL);
    if (pattern_find(&unnumbered_frame, stack->unnumbered, &frame))
        push_frame(stack, line, frame.group[1], number_at(number.group[1].start), frame.group[2]);
    return true;
}

/* The interpreter quotes a frame's code further indented than the frame. */
static bool is_under_frame(const struct stack_text *stack, const struct line *line)
{
    int64_t distance = line->number - stack->line;
    if (!stack->length || line->exception == line->text)
        return false;
    bool indented = line->indent >= stack->indent + 2;
    if (distance == 1)
        return indented || line_matches(line, &call_or_assignment, NULL);
    return indented && stack->indent >= 2 && distance <= SOURCE_LINES;
}

static void lend_rank(struct tracebacks *tracebacks, struct line *line)
{
    const struct stack_text *open =
        &tracebacks->by_rank[(tracebacks->heading_rank + 1) % OPEN_STACKS];
    tracebacks->lends_rank = line->rank == UNKNOWN && line->number - open->line <= SOURCE_LINES &&
                             !strstr(line->text, "Traceback (most");
    if (tracebacks->lends_rank)
        line->rank = tracebacks->heading_rank;
    tracebacks->lends_rank &= !line->exception;
}

bool read_traceback(struct tracebacks *tracebacks, struct line *line)
{
    if (tracebacks->lends_rank)
        lend_rank(tracebacks, line);
    struct stack_text *stack = stack_of(tracebacks, line);
    bool near_frame = line->number - stack->line <= SOURCE_LINES;
    if (line->keywords & KEYWORD_FRAME && strstr(line->text, "Traceback (most recent call last)")) {
        stack->length = 0;
        stack->numbers_source = line->end[-1] != ':';
        stack->awaits_message = !stack->numbers_source;
        stack->is_original = strstr(line->text, "Original Traceback");
        stack->is_chained = stack->link_line && line->number - stack->link_line <= SOURCE_LINES;
        stack->link_line = 0;
        tracebacks->lends_rank = line->rank != UNKNOWN && !line->rank_is_stated &&
                                 !text_starts_with(line->text, "Traceback");
        tracebacks->heading_rank = line->rank;
        stack->line = line->number;
        line->unrepeatable = true;
        /* IPython's heading names the exception that is yet to come. */
        line->is_source = line->exception && !strchr(line->exception, ':');
    } else if (line->keywords & KEYWORD_FRAME && read_frame(stack, line)) {
        stack->indent = line->indent;
        line->unrepeatable = true;
        /* A traceback that lost its newlines has its message on the same line. */
        line->is_source = !line->exception;
        line_follow(line, stack->awaits_message ? MESSAGE_LINES : 0);
        return true;
    } else if ((near_frame && stack->numbers_source && read_numbered_source(stack, line)) ||
               is_under_frame(stack, line)) {
        line->is_source = line->unrepeatable = true;
        line_follow(line, stack->awaits_message);
    } else {
        line->is_source = line_matches(line, &statement, NULL);
    }
    return false;
}

void put_outer_frame(char *rows, struct span file, struct span line, struct span function)
{
    char row[STACK_BYTES];
    size_t kept = strlen(rows) + 1;
    size_t length = (size_t)snprintf(row, sizeof row, "%.*s\t%.*s\t%.*s\n", (int)span_length(file),
                                     file.start, (int)span_length(line), line.start,
                                     (int)span_length(function), function.start);
    if (kept + length > STACK_BYTES)
        return;
    memmove(rows + length, rows, kept);
    memcpy(rows, row, length);
}

python_stack stack_frames(struct arena *arena, const char *rows)
{
    python_stack stack = {0};
    for (const char *end = rows ? strrchr(rows, '\n') : NULL; end;) {
        const char *previous = memrchr(rows, '\n', (size_t)(end - rows));
        const char *file = previous ? previous + 1 : rows;
        const char *number = strchr(file, '\t') + 1, *function = strchr(number, '\t') + 1;
        *LIST_PUSH(arena, &stack) = (struct python_frame){
            .file = copy_span(arena, (struct span){file, number - 1}),
            .function = end > function ? copy_span(arena, (struct span){function, end}) : NULL,
            .line = (int)number_at(number)};
        end = previous;
    }
    return stack;
}
