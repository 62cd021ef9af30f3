#include "analyzer/readers/log/logged_failures.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    WRAPPED_LINES = 8,
    ABORT_LINES = 80,
    LONGEST_LEAD = 220, /* of a message, before the words that name the failure */
    /* Beyond these, failures are no longer told apart by rank, then not by call, then dropped. */
    MOST_BY_RANK = 3000,
    MOST_BY_CALL = 3200,
    MOST_FAILURES = 4000,
};

static struct logged_failure *find_failure(struct logged_failures *failures, struct line *line,
                                           const struct parsed_error *error)
{
    struct {
        const void *name;
        int64_t rank, severity, number;
        char call[sizeof error->call];
    } key = {.name = error->status ? (const void *)error->status : error->phrase,
             .rank = line->rank,
             .severity = error->severity,
             .number = error_is_bare_number(error) ? error->code * 8 + error->family : 0};
    size_t call_length = strlen(error->call), length = sizeof key - sizeof key.call;
    memcpy(key.call, error->call, call_length);
    struct logged_failure *failure = table_find(&failures->by_key, &key, length + call_length);
    if (failure)
        return failure;

    size_t count = failures->list.count;
    if (count >= MOST_BY_RANK) {
        line->limit_passed = "it has more than 3,000 distinct failures";
        key.rank = UNKNOWN;
    }
    length += count < MOST_BY_CALL ? call_length : 0;
    failure = table_find(&failures->by_key, &key, length);
    if (failure || count >= MOST_FAILURES)
        return failure;
    failure = arena_alloc(failures->arena, sizeof *failure);
    failure->rank = key.rank;
    table_entry(failures->arena, &failures->by_key, &key, length)->value = failure;
    *LIST_PUSH(failures->arena, &failures->list) = failure;
    return failure;
}

void count_failure_again(struct logged_failures *failures, struct logged_failure *failure,
                         int64_t line)
{
    failure->first_line = failure->count++ ? failure->first_line : line;
    failure->line = line;
    failure->retried = false;
    if (failure->error.severity != SEVERITY_WARNING)
        failures->latest_error = failure;
    failure->progress_before = failures->progress_at_failure = failures->progress;
}

/* A message may be glued to a progress bar, or come late in a long line. */
static const char *message_start(const struct line *line, const char *at)
{
    const char *start = line->exception && line->exception <= at ? line->exception : line->text;
    if (at - start <= LONGEST_LEAD)
        return start;
    const char *gap = memchr(at - LONGEST_LEAD / 2, ' ', LONGEST_LEAD / 2);
    return gap ? gap + 1 : at;
}

struct logged_failure *count_failure(struct logged_failures *failures, struct line *line,
                                     const struct parsed_error *error)
{
    struct logged_failure *failure = find_failure(failures, line, error);
    if (!failure)
        return NULL;
    failure->error = *error;
    count_failure_again(failures, failure, line->number);

    /* The latest figures are wanted, but a launcher's summary repeats the message without them. */
    bool of_memory = error->symptom == SYMPTOM_NO_MEMORY;
    if (failure->count > 1 && !(of_memory && strpbrk(error->at, "0123456789")))
        return failure;
    copy_text(failure->message, sizeof failure->message, span_of(message_start(line, error->at)));
    failure->first_line_length = strlen(failure->message);
    if (of_memory && error->severity != SEVERITY_WARNING) {
        failures->wrapping = failure;
        line_follow(line, 1);
    }
    return failure;
}

void take_stack(struct logged_failures *failures, struct logged_failure *failure,
                struct stack_text *stack)
{
    if (!stack->length)
        return;
    if (!failure->stack)
        failure->stack = arena_alloc(failures->arena, STACK_BYTES);
    copy_text(failure->stack, STACK_BYTES, (struct span){stack->rows, stack->rows + stack->length});
    stack->length = 0;
}

void continue_message(struct logged_failures *failures, struct line *line)
{
    struct logged_failure *failure = failures->wrapping;
    if (!failure || line->rank != failure->rank)
        return;
    size_t length = strlen(failure->message);
    if (line->number - failure->line > WRAPPED_LINES || line->exception ||
        line->keywords & (KEYWORD_FRAME | KEYWORD_PROGRESS) ||
        length + 2 >= sizeof failure->message) {
        failures->wrapping = NULL;
        return;
    }
    failure->message[length++] = ' ';
    copy_text(failure->message + length, sizeof failure->message - length, line_text(line));
    line_follow(line, 1);
}

void note_retry(struct logged_failures *failures, struct line *line)
{
    line->unrepeatable = true;
    if (!failures->latest_error || line->number - failures->latest_error->line > WRAPPED_LINES)
        return;
    LIST_EACH (failure, &failures->list)
        (*failure)->retried |= line->number - (*failure)->line <= WRAPPED_LINES;
}

bool abort_follows_error(const struct logged_failures *failures, int64_t line)
{
    const struct logged_failure *latest = failures->latest_error;
    return latest && line - latest->line <= ABORT_LINES &&
           latest->progress_before.shown == failures->progress.shown &&
           !symptom_is_at_start(latest->error.symptom);
}
