#include "analyzer/readers/log/exceptions.h"

#include <string.h>

#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/prefix.h"

enum {
    /* TensorFlow and Paddle put whole stacks between an exception's name and its message. */
    LONG_MESSAGE_LINES = 400,
    SHORT_MESSAGE_LINES = 2,
};

// clang-format off
#define NAME "(?!cuda)[\\w.]++(?<=[\\w.]Error|Exception)"

static struct pattern exception_name = PATTERN(
    "^" NAME "(?:$|(?=\\([\"'].*\\)$))|(?<![\\w./\\\\:])" NAME "(?=:(?!:)| *+(?:\\(see above|Traceback))");

/* These only pass on that another process or thread has died. */
static struct pattern echo = PATTERN(
    "ChildFailedError|CalledProcessError|ProcessRaisedException|ProcessExitedException|SignalException"
    "|terminated with|Engine core initialization failed|Engine process failed|EngineDeadError"
    "|WorkerProc initialization|RayActorError|ActorDiedError|BrokenPipeError|EOFError"
    "|BrokenProcessPool|ConnectionResetError|CancelledError");

static struct pattern message_comes_later = PATTERN(
    "^[^ ]*+$|:$|root error\\(s\\)|Caught |Exception encountered|failed in the TorchScript|In user code");
// clang-format on

void find_exception(struct line *line)
{
    bool capitalised = false;
    EACH_HIT (hit, line, KEYWORD_TROUBLE)
        capitalised |= *hit->start == 'E';
    struct match match;
    /* Hydra prints an exception as it is written in code, but with no indent. */
    if (capitalised && line_matches(line, &exception_name, &match) &&
        (*match.group[0].end != '(' || line->indent < 2))
        line->exception = match.group[0].start;
}

/* A server may print one exception all day, with only its numbers changing. */
static bool is_passed_over(struct exceptions *exceptions, const struct line *line)
{
    uint64_t hash = hash_without_digits(line->whole, (size_t)(line->end - line->whole));
    if (hash != exceptions->judged) {
        enum severity severity;
        exceptions->judged = hash;
        exceptions->passed_over =
            pattern_find(&echo, line->exception, NULL) ||
            (severity_before(line, line->exception, &severity) && severity == SEVERITY_WARNING);
    }
    return exceptions->passed_over;
}

struct logged_exception *latest_exception(struct exceptions *exceptions)
{
    return &exceptions->last_two[exceptions->latest];
}

void read_exception(struct exceptions *exceptions, struct stack_text *stack, struct line *line)
{
    line->unrepeatable = true;
    if (!is_passed_over(exceptions, line)) {
        exceptions->latest ^= latest_exception(exceptions)->line != 0;
        struct logged_exception *latest = latest_exception(exceptions);
        copy_text(latest->message, sizeof latest->message,
                  (struct span){line->exception, line->end});
        copy_stack(&latest->stack, stack);
        latest->line = line->number;
        latest->rank = line->rank;
    }
    stack->length = 0;
}

bool claim_exception(struct exceptions *exceptions, const struct line *line)
{
    struct logged_exception *latest = latest_exception(exceptions);
    int64_t distance = line->number - latest->line;
    if (!latest->line || line->rank != latest->rank || distance > LONG_MESSAGE_LINES ||
        (distance > SHORT_MESSAGE_LINES &&
         !pattern_find(&message_comes_later, latest->message, NULL)))
        return false;
    latest->line = 0;
    return true;
}

void finish_exceptions(struct exceptions *exceptions, struct facts *facts)
{
    struct logged_exception *last =
        &exceptions->last_two[exceptions->latest ^ !latest_exception(exceptions)->line];
    if (!last->line)
        return;
    last->stack.rows[last->stack.length] = 0;
    facts->output.exception =
        (struct python_exception){.quote = quote_of(&facts->arena, span_of(last->message)),
                                  .line = last->line,
                                  .chained = last->stack.is_chained,
                                  .names_gpu = names_gpu(span_of(last->message)),
                                  .python = stack_frames(&facts->arena, last->stack.rows)};
}
