#include "analyzer/readers/log/tracebacks.h"

#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/readers/log/fields.h"

enum {
    NAME_BYTES = 256,
    LINE_DIGITS = 9,
    SOURCE_LINES = 12, /* that may be quoted after a frame */
    MESSAGE_LINES = 3, /* between the last frame and the exception */
};

#define HEADING "Traceback (most recent call last)"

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

void copy_stack(struct stack_text *to, const struct stack_text *from)
{
    memcpy(to, from, offsetof(struct stack_text, rows) + from->length);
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

static enum traceback_start start_in(struct span function)
{
    static struct pattern top = PATTERN("^(?:<module>|_run_module_as_main|_wrap)$");
    static struct pattern aside = PATTERN("^(?:_bootstrap_inner|__del__|_feed|_run_finalizers)$");
    return pattern_find_in(&top, function, function.start, NULL)     ? STARTS_AT_TOP
           : pattern_find_in(&aside, function, function.start, NULL) ? STARTS_ASIDE
                                                                     : STARTS_ANYWHERE;
}

static void push_frame(struct stack_text *stack, const struct line *line, struct span file,
                       struct span number, struct span function)
{
    file.start = span_length(file) < NAME_BYTES ? file.start : file.end - NAME_BYTES + 1;
    function.end =
        span_length(function) < NAME_BYTES ? function.end : function.start + NAME_BYTES - 1;
    if (!stack->length)
        stack->start = start_in(function);
    stack->rank = line->rank;
    if (stack->length + (size_t)NAME_BYTES * 3 > sizeof stack->rows)
        make_room(stack);
    stack->last_row = stack->length;
    /* By hand, since printf would take most of the time on a log of tracebacks. */
    char *end = mempcpy(stack->rows + stack->length, file.start, span_length(file));
    *end++ = '\t';
    end = mempcpy(end, number.start, span_length(number) <= LINE_DIGITS ? span_length(number) : 0);
    *end++ = '\t';
    if (function.start)
        end = mempcpy(end, function.start, span_length(function));
    *end++ = '\n';
    *end = '\0';
    stack->length = (size_t)(end - stack->rows);
    stack->line = line->number;
    stack->unnumbered[0] = 0;
}

static void lay_out_frame(struct line *line, const struct match *match)
{
    struct layout *layout = &line->layout;
    layout->sort = LAID_OUT_AS_FRAME;
    layout->file = line_offset(line, match->group[1].start);
    layout->file_end = line_offset(line, match->group[1].end);
    layout->number = line_offset(line, match->group[2].start);
    layout->number_end = line_offset(line, match->group[2].end);
    layout->function = line_offset(line, match->group[3].start);
    layout->function_end = line_offset(line, match->group[3].end);
}

static bool read_frame(struct stack_text *stack, struct line *line)
{
    struct match match;
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        if (line_matches(line, &frames[i].pattern, &match)) {
            push_frame(stack, line, match.group[1], match.group[2], match.group[3]);
            stack->numbers_source = frames[i].numbers_source;
            if (!stack->numbers_source && !line->exception)
                lay_out_frame(line, &match);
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
        push_frame(stack, line, frame.group[1], number.group[1], frame.group[2]);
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
                             !(line->keywords & KEYWORD_FRAME && strstr(line->text, HEADING));
    if (tracebacks->lends_rank)
        line->rank = tracebacks->heading_rank;
    tracebacks->lends_rank &= !line->exception;
}

static void start_stack(struct stack_text *stack, const struct line *line)
{
    stack->length = 0;
    stack->numbers_source = line->end[-1] != ':';
    stack->awaits_message = !stack->numbers_source;
    stack->is_chained = stack->link_line && line->number - stack->link_line <= SOURCE_LINES;
    stack->link_line = 0;
    stack->line = line->number;
}

static void read_heading(struct tracebacks *tracebacks, struct stack_text *stack, struct line *line)
{
    start_stack(stack, line);
    stack->is_original = strstr(line->text, "Original Traceback");
    bool is_bare = text_starts_with(line->text, "Traceback");
    tracebacks->lends_rank = line->rank != UNKNOWN && !line->rank_is_stated && !is_bare;
    tracebacks->heading_rank = line->rank;
    line->unrepeatable = true;
    /* IPython's heading names the exception that is yet to come. */
    line->is_source = line->exception && !strchr(line->exception, ':');
    if (text_equals(line->text, HEADING ":"))
        line->layout.sort = LAID_OUT_AS_HEADING;
}

static void follow_frame(struct stack_text *stack, struct line *line)
{
    stack->indent = line->indent;
    line->unrepeatable = true;
    /* A traceback that lost its newlines has its message on the same line. */
    line->is_source = !line->exception;
    line_follow(line, stack->awaits_message ? MESSAGE_LINES : 0);
}

static void follow_source(const struct stack_text *stack, struct line *line)
{
    line->is_source = line->unrepeatable = true;
    line_follow(line, stack->awaits_message);
}

bool read_traceback(struct tracebacks *tracebacks, struct line *line)
{
    if (tracebacks->lends_rank)
        lend_rank(tracebacks, line);
    struct stack_text *stack = stack_of(tracebacks, line);
    bool near_frame = line->number - stack->line <= SOURCE_LINES;
    if (line->keywords & KEYWORD_FRAME && strstr(line->text, HEADING)) {
        read_heading(tracebacks, stack, line);
    } else if (line->keywords & KEYWORD_FRAME && read_frame(stack, line)) {
        follow_frame(stack, line);
        return true;
    } else if (near_frame && stack->numbers_source && read_numbered_source(stack, line)) {
        follow_source(stack, line);
    } else if (is_under_frame(stack, line)) {
        follow_source(stack, line);
        if (!line->exception && !stack->numbers_source)
            line->layout.sort = LAID_OUT_AS_SOURCE;
    } else {
        line->is_source = line_matches(line, &statement, NULL);
    }
    return false;
}

bool repeat_traceback_line(struct tracebacks *tracebacks, struct line *line)
{
    if (tracebacks->lends_rank && line->layout.sort != LAID_OUT_AS_HEADING)
        lend_rank(tracebacks, line);
    struct stack_text *stack = stack_of(tracebacks, line);
    const struct layout *layout = &line->layout;
    const char *whole = line->whole;
    if (layout->sort == LAID_OUT_AS_HEADING) {
        start_stack(stack, line);
        stack->is_original = tracebacks->lends_rank = false;
    } else if (layout->sort == LAID_OUT_AS_FRAME) {
        push_frame(stack, line, (struct span){whole + layout->file, whole + layout->file_end},
                   (struct span){whole + layout->number, whole + layout->number_end},
                   (struct span){whole + layout->function, whole + layout->function_end});
        stack->numbers_source = false;
        follow_frame(stack, line);
    } else if (!stack->numbers_source && is_under_frame(stack, line)) {
        follow_source(stack, line);
    } else {
        return false;
    }
    return true;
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
            .line = is_digit(*number) ? (int)number_at(number) : 0};
        end = previous;
    }
    return stack;
}
