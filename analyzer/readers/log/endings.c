#include "analyzer/readers/log/endings.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/prefix.h"

enum {
    MESSAGE_LINES = 4,      /* of an exception, in which its reason may still come */
    CHAIN_LINES = 400,      /* between an exception and the words that link it to the next */
    UNNAMED_LINES = 12,     /* between the last frame and an exception of an unusual name */
    SUMMARISED_LINES = 200, /* of the traceback in a launcher's summary */
};

/* What ends a traceback is an exception, whatever its class is called. */
static struct pattern any_exception = PATTERN("^(?!\\S*Warning\\b)(?:(?:[\\w.<>]*\\.)?_?[A-Z]\\w*["
                                              "a-z]\\w*|\\w+\\.\\w*(?:error|timeout))(?:: |$)");
static struct pattern chain_link =
    PATTERN("^(?:During handling of the above exception|The above exception was the direct cause)");

void add_ending_keywords(struct matcher *matcher)
{
    add_ending_line_keywords(matcher);
    add_crash_dump_keywords(matcher);
    matcher_add_all(matcher, KEYWORD_CHAIN, WORDS("above exception"));
    matcher_add_all(matcher, KEYWORD_PEER_LOST,
                    WORDS("closed by peer", "Watchdog caught", "ncclRemoteError",
                          "remote process exited", "communicator was aborted",
                          "Operation timed out after", "collective operation timed out",
                          "Aborting process on", "watchdog got stuck", "a dump signal"));
}

static struct open_exception *open_for(struct ending_parser *parser, const struct line *line)
{
    return &parser->by_rank[(line->rank + 1) % OPEN_STACKS];
}

static const char *exception_in(const struct line *line, const struct stack_text *stack)
{
    bool ends_traceback = stack->length && stack->awaits_message && stack->rank == line->rank &&
                          line->number - stack->line <= UNNAMED_LINES;
    if (ends_traceback && line_matches(line, &any_exception, NULL))
        return line->text;
    enum severity severity;
    bool is_warning = line->exception && severity_before(line, line->exception, &severity) &&
                      severity == SEVERITY_WARNING;
    return is_warning ? NULL : line->exception;
}

/* A server may print one exception all day, with only its numbers changing. */
static enum host_error error_in(struct ending_parser *parser, const char *text)
{
    uint64_t hash = hash_without_digits(text, strlen(text));
    if (hash != parser->latest.hash) {
        parser->latest.hash = hash;
        parser->latest.error = host_error_of(text);
    }
    return parser->latest.error;
}

static bool says_little(enum host_error error)
{
    return error == HOST_ERROR_OTHER || error == HOST_ERROR_SECONDHAND ||
           error == HOST_ERROR_WRITE_FAILED;
}

/* Whose traceback a launcher's summary is quoting. */
static void take_summary_rank(struct launcher_summary *summary, const struct line *line,
                              struct logged_ending *ending)
{
    if (!summary->line || line->number - summary->line > SUMMARISED_LINES)
        return;
    ending->rank = summary->rank != UNKNOWN ? summary->rank : ending->rank;
    ending->local_rank = summary->local_rank;
    ending->start = STARTS_AT_TOP;
}

/* Ranks with no prefix share a key, so what may be a victim's is kept apart from the rest. */
static struct ending_key key_of(const struct logged_ending *ending)
{
    if (ending->error == HOST_ERROR_PEER_LOST)
        return (struct ending_key){LOGGED_PEER_LOST, ending->rank, UNKNOWN, 0};
    bool secondhand = ending->error == HOST_ERROR_SECONDHAND;
    return (struct ending_key){LOGGED_EXCEPTION, ending->rank, UNKNOWN,
                               ending->start == STARTS_ASIDE ? 2 : secondhand};
}

static struct kept_ending *keep_exception(struct ending_store *store, struct line *line,
                                          const char *text, struct logged_ending ending,
                                          const struct kept_ending *cause)
{
    char earlier[ENDING_QUOTE_BYTES] = "";
    if (cause && cause->ending.error != HOST_ERROR_OTHER && says_little(ending.error) &&
        (!says_little(cause->ending.error) || ending.error != HOST_ERROR_SECONDHAND)) {
        ending.error = cause->ending.error;
        memcpy(earlier, cause->quote, sizeof earlier);
    }
    struct ending_key key = key_of(&ending);
    const struct kept_ending *known = find_ending(store, key);
    /* What is printed while a process winds up does not replace the exception that ended it. */
    if (known && known != cause && known->ending.start == STARTS_AT_TOP &&
        ending.start != STARTS_AT_TOP && known->progress.shown == store->progress.shown)
        return NULL;
    struct kept_ending *kept = keep_ending(store, key, line, text);
    if (!kept)
        return NULL;
    ending.kind = kept->ending.kind;
    kept->ending = ending;
    if (*earlier && !kept->earlier_quote)
        kept->earlier_quote = arena_alloc(store->arena, sizeof earlier);
    if (*earlier)
        memcpy(kept->earlier_quote, earlier, sizeof earlier);
    return kept;
}

static struct kept_ending *read_rank_exception(struct ending_parser *parser, struct line *line,
                                               const char *text, const struct stack_text *stack)
{
    struct open_exception *open = open_for(parser, line);
    bool has_stack = stack->length && stack->rank == line->rank;
    struct logged_ending ending = {.line = line->number,
                                   .rank = line->rank,
                                   .local_rank = UNKNOWN,
                                   .pid = UNKNOWN,
                                   .signal = UNKNOWN,
                                   .status = UNKNOWN,
                                   .error = error_in(parser, text),
                                   .start = has_stack ? stack->start : STARTS_ANYWHERE};
    struct kept_ending *previous = open->kept;
    bool follows = previous && previous->ending.rank == ending.rank;
    /* A data loader raises its worker's exception again, and quotes the original after its own. */
    bool is_original = follows && has_stack && stack->is_original;
    struct kept_ending *cause = (follows && open->chained) || is_original ? previous : NULL;
    *open = (struct open_exception){0};
    line->unrepeatable = true;
    if (ending.error == HOST_ERROR_RELAYED)
        return NULL;
    if (has_stack)
        take_summary_rank(&parser->summary, line, &ending);
    if (cause && cause->ending.start != STARTS_ANYWHERE)
        ending.start = cause->ending.start;
    /* A rank that raises, and then loses its peers in a `finally`, still began it. */
    if (cause && ending.error == HOST_ERROR_PEER_LOST && cause->ending.kind == LOGGED_EXCEPTION &&
        cause->ending.error != HOST_ERROR_SECONDHAND) {
        cause->ending.start = ending.start;
        return open->kept = cause;
    }
    /* A worker's stack goes on from its parent's, and may hold no line of the user's itself. */
    char rows[STACK_BYTES];
    size_t outer = is_original && previous->rows ? strlen(previous->rows) : 0;
    outer = outer + stack->length < sizeof rows ? outer : 0;
    if (outer) {
        memcpy(rows, previous->rows, outer);
        memcpy(rows + outer, stack->rows, stack->length);
    }
    open->kept = keep_exception(&parser->store, line, text, ending, cause);
    if (open->kept && has_stack)
        keep_ending_stack(&parser->store, open->kept, outer ? rows : stack->rows,
                          outer + stack->length);
    return open->kept;
}

static struct kept_ending *read_lost_peer(struct ending_parser *parser, struct line *line)
{
    if (host_error_of(line->text) != HOST_ERROR_PEER_LOST)
        return NULL;
    int64_t rank = line->rank;
    struct kept_ending *open = open_for(parser, line)->kept;
    if (open && open->ending.rank == rank && open->ending.error == HOST_ERROR_SECONDHAND &&
        line->number - open->ending.line <= MESSAGE_LINES) {
        open->ending.kind = LOGGED_PEER_LOST;
        open->ending.error = HOST_ERROR_PEER_LOST;
        return open;
    }
    struct ending_key key = {LOGGED_PEER_LOST, rank, UNKNOWN, 0};
    const struct kept_ending *known = find_ending(&parser->store, key);
    if (known && !went_on_since(known->progress, parser->store.progress)) {
        line->unrepeatable |= rank != UNKNOWN;
        return NULL;
    }
    struct kept_ending *kept = keep_ending(&parser->store, key, line, line->text);
    if (kept)
        kept->ending.error = HOST_ERROR_PEER_LOST;
    return kept;
}

struct kept_ending *read_ending(struct ending_parser *parser, struct line *line,
                                struct stack_text *stack)
{
    struct kept_ending *kept = read_crash_heading(&parser->store, &parser->dump, line);
    if (kept)
        return kept;
    if (line->keywords & KEYWORD_CHAIN && line_matches(line, &chain_link, NULL)) {
        struct open_exception *open = open_for(parser, line);
        open->chained = open->kept && line->number - open->kept->ending.line <= CHAIN_LINES;
        stack->link_line = line->number;
        line->unrepeatable = true;
        return NULL;
    }
    if (line->keywords & KEYWORD_ENDING)
        kept = read_ending_line(&parser->store, &parser->summary, line);
    const char *exception = exception_in(line, stack);
    if (exception && (line->exception || !kept)) {
        stack->awaits_message = false;
        return read_rank_exception(parser, line, exception, stack) ?: kept;
    }
    return line->keywords & KEYWORD_PEER_LOST ? read_lost_peer(parser, line) : kept;
}

void mark_exception_of_gpu(struct ending_parser *parser, const struct line *line)
{
    struct kept_ending *kept = open_for(parser, line)->kept;
    if (kept && line->number - kept->ending.line <= CHAIN_LINES)
        kept->ending.of_gpu = true;
}
