#include "analyzer/readers/log/run_breaks.h"

#include <signal.h>
#include <string.h>

#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/readers/log/fields.h"

enum {
    OPENING_LINES = 6,
    SHORTEST_OPENING = 14,
    LAUNCHERS_BANNERS = 5, /* the first of those below */
    SUMMARY_LINES = 200,   /* from its last rank to its end */
    MOST_OPENINGS = 64,    /* in one run, as when each rank of a few hosts prints it */
};

/* Each is printed as a run starts, by a launcher or a logger that flushes it. */
static const char *const banners[] = {
    "Setting OMP_NUM_THREADS environment variable for each", /* torchrun */
    "will restart worker group",
    ":main] WORLD INFO DICT", /* DeepSpeed */
    "were not passed to `accelerate launch`",
    "nohup: ignoring input",
    /* A program may print those from here on more than once. */
    "GPU available: ", /* Lightning */
    "wandb: Tracking run with wandb version",
    "vLLM API server version",
    "Initializing a V1 LLM engine",
    "] server_args=", /* SGLang */
    "test session starts",
    NULL,
};

/* In an exception, these say that a launcher's job is over. */
static const char *const launchers_words[] = {
    "ChildFailedError",
    "CalledProcessError",
    "ProcessRaisedException",
    "ProcessExitedException",
    "SignalException",
    "Engine core initialization failed",
    NULL,
};

// clang-format off
static struct pattern of_trouble = PATTERN(
    "(?i)error|fail|exception|terminat|abort|fatal|assert|signal|killed|time ?out|stack|^\\W*$");
static struct pattern words = PATTERN("[A-Za-z]\\D{13,}");

static struct pattern never_started = PATTERN(
    "^(?:ModuleNotFoundError|ImportError)\\b");
/* A script that starts the job has its own words for the job's failure. */
static struct pattern passes_on = PATTERN(
    "(?i)exit|return.?code|fail|died|terminat|process|worker|timed? ?out|connect|server");
static struct pattern of_a_new_end = PATTERN("closing signal|failed \\(exitcode|Fatal Python error|what\\(\\):");
// clang-format on

void add_run_break_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_BANNER, banners);
    matcher_add_all(matcher, KEYWORD_LAUNCHER, launchers_words);
}

void learn_opening(struct run_breaks *breaks, struct matcher *matcher, struct line *line,
                   bool after_error)
{
    if (breaks->lines_tried >= OPENING_LINES)
        return;
    /* A paste may start with the error, whose other lines each rank repeats. */
    if (after_error || line->keywords & KEYWORD_FRAME || line->exception) {
        breaks->lines_tried = OPENING_LINES;
        return;
    }
    breaks->lines_tried++;
    struct span longest = {0};
    struct match match;
    if (!(line->keywords & (KEYWORD_PROGRESS | KEYWORD_PHRASE | KEYWORD_STATUS | KEYWORD_GPU)) &&
        !line_matches_at(line, line->whole, &of_trouble, NULL))
        for (const char *at = line->text; line_matches_at(line, at, &words, &match);
             at = match.group[0].end)
            longest = span_length(match.group[0]) > span_length(longest) ? match.group[0] : longest;
    if (span_length(longest) < SHORTEST_OPENING) {
        line_follow(line, 1);
        return;
    }
    /* A path's end tells more than its start. */
    if (span_length(longest) >= sizeof breaks->opening)
        longest.start = longest.end - sizeof breaks->opening + 1;
    copy_text(breaks->opening, sizeof breaks->opening, longest);
    matcher_add(matcher, breaks->opening, span_length(longest), KEYWORD_OPENING, 0);
    breaks->lines_tried = OPENING_LINES;
    breaks->openings_in_run = 1;
}

bool opening_is_telling(const struct run_breaks *breaks)
{
    return breaks->openings_in_run <= MOST_OPENINGS;
}

/* Ranks that start late print their first lines after a peer's traceback. */
static bool starts_again(struct run_breaks *breaks, const struct run_end *end, struct line *line,
                         struct progress progress)
{
    bool repeated = false, by_launcher = false;
    EACH_HIT (hit, line, KEYWORD_BANNER) {
        repeated |= breaks->banners_seen >> hit->row & 1;
        by_launcher |= hit->row < LAUNCHERS_BANNERS;
        breaks->banners_seen |= UINT64_C(1) << hit->row;
    }
    bool opens = line->keywords & KEYWORD_OPENING && opening_is_telling(breaks);
    line->unrepeatable |= opens || line->keywords & KEYWORD_BANNER;
    bool alone = !end->several && breaks->openings_in_run == 1;
    breaks->openings_in_run += opens;
    /* A run that was killed leaves no ending, but no host's launcher starts after the first steps.
     */
    if (end->state == RUN_GOES_ON && !end->follows_summary)
        return repeated && by_launcher && went_on_since(end->progress, progress);
    return repeated || (opens && (alone || end->state == RUN_ENDED));
}

/* Python prints these with a frame, but with no heading and no function. */
static bool did_not_compile(const struct line *line)
{
    return text_starts_with(line->exception, "SyntaxError") ||
           text_starts_with(line->exception, "IndentationError");
}

static bool is_uncaught(const struct line *line, const struct stack_text *stack)
{
    return line->exception && stack->length && !stack->is_original && !stack->is_chained &&
           (stack->start == STARTS_AT_TOP || did_not_compile(line));
}

static uint64_t hash_of_exception(const struct line *line)
{
    return hash_without_digits(line->exception, (size_t)(line->end - line->exception));
}

static bool is_another_host_error(const struct run_end *end, const struct line *line)
{
    return hash_of_exception(line) != end->exception &&
           !(line->keywords & (KEYWORD_PHRASE | KEYWORD_STATUS)) &&
           !names_gpu(span_of(line->exception)) &&
           host_error_of(line->exception) == HOST_ERROR_OTHER &&
           !pattern_find(&passes_on, line->exception, NULL);
}

static enum run_break break_before(struct run_breaks *breaks, const struct run_end *end,
                                   struct line *line, const struct stack_text *stack,
                                   struct progress progress)
{
    if (line->keywords & (KEYWORD_BANNER | KEYWORD_OPENING) &&
        starts_again(breaks, end, line, progress))
        return line->keywords & KEYWORD_BANNER ? BREAK_BY_BANNER : BREAK_BY_OPENING;
    if (end->state < RUN_RAISED)
        return NO_BREAK;
    bool gone = end->state >= RUN_CANNOT_GO_ON;
    if (gone && (went_far_since(end->progress, progress) || tells_of_finish(line)))
        return BREAK_BY_PROGRESS;
    if (!is_uncaught(line, stack) || line->keywords & KEYWORD_LAUNCHER)
        return NO_BREAK;
    if (gone && went_on_since(end->progress, progress) && hash_of_exception(line) != end->exception)
        return BREAK_BY_PROGRESS;
    return !end->more_to_come && (!end->several || end->state == RUN_ENDED) &&
                   is_another_host_error(end, line)
               ? BREAK_BY_EXCEPTION
               : NO_BREAK;
}

/* A script or a scheduler may still pass on the launcher's failure. */
static bool is_fresh_trouble(const struct line *line)
{
    return (line->exception || line->keywords & (KEYWORD_ASSERTION | KEYWORD_TIMEOUT) ||
            (line->keywords & KEYWORD_ENDING && line_matches(line, &of_a_new_end, NULL))) &&
           !(line->keywords & KEYWORD_LAUNCHER);
}

void note_summary(struct run_end *end, const struct launcher_summary *summary, struct line *line)
{
    if (summary->line == line->number && summary->root_cause &&
        summary->rank == summary->local_rank) {
        end->summary = IN_SUMMARY;
        line_follow(line, SUMMARY_LINES);
    } else if (end->summary == IN_SUMMARY && text_starts_with(line->text, "====")) {
        end->summary = AFTER_SUMMARY;
        end->line_in_file = line->number_in_file;
    }
}

enum run_break find_run_break(struct run_breaks *breaks, struct run_end *end, struct line *line,
                              const struct stack_text *stack, struct progress progress)
{
    enum run_break found = break_before(breaks, end, line, stack, progress);
    if (!found && end->summary == AFTER_SUMMARY && is_fresh_trouble(line))
        found = BREAK_BY_SUMMARY;
    if (found && opening_is_telling(breaks))
        breaks->openings_in_run = (line->keywords & KEYWORD_OPENING) != 0;
    end->several |= !found && line->rank > 0;
    return found;
}

static enum run_stage state_after_exception(const struct line *line,
                                            const struct logged_ending *ending)
{
    bool at_top = ending->start == STARTS_AT_TOP;
    if (did_not_compile(line) || (at_top && pattern_find(&never_started, line->exception, NULL)))
        return RUN_CANNOT_GO_ON;
    return at_top ? RUN_RAISED : RUN_GOES_ON;
}

static enum run_stage state_after(const struct line *line, const struct logged_ending *ending,
                                  const struct logged_failure *failure)
{
    if (line->exception && line->keywords & KEYWORD_LAUNCHER)
        return RUN_ENDED;
    if (ending && (ending->kind == LOGGED_STATUS || ending->kind >= LOGGED_OOM_KILL))
        return RUN_ENDED;
    if (ending && (ending->kind == LOGGED_CRASH || ending->kind == LOGGED_ABORT_MESSAGE))
        return RUN_CANNOT_GO_ON;
    bool raised = failure && failure->error.severity == SEVERITY_RAISED;
    if (raised && symptom_is_sticky(failure->error.symptom))
        return RUN_CANNOT_GO_ON;
    enum run_stage state =
        ending && line->exception ? state_after_exception(line, ending) : RUN_GOES_ON;
    if (raised || (ending && ending->start == STARTS_AT_TOP))
        return state > RUN_RAISED ? state : RUN_RAISED;
    return tells_of_finish(line) ? RUN_FINISHED : state;
}

static bool is_own_end(const struct logged_ending *ending, enum run_stage state)
{
    if (!ending)
        return state != RUN_ENDED;
    if (ending->kind == LOGGED_EXCEPTION)
        return ending->error != HOST_ERROR_SECONDHAND;
    return ending->kind == LOGGED_CRASH || ending->kind == LOGGED_OOM_KILL ||
           ending->kind >= LOGGED_SIGNAL;
}

void note_run_end(struct run_end *end, const struct line *line, const struct kept_ending *kept,
                  const struct logged_failure *failure, struct progress progress)
{
    const struct logged_ending *ending = kept ? &kept->ending : NULL;
    if (!ending && !failure && !line->exception && !(line->keywords & KEYWORD_FINISH))
        return;
    end->several |= ending && (ending->kind == LOGGED_PEER_LOST || ending->kind == LOGGED_STOP ||
                               ending->local_rank > 0 || ending->rank > 0);
    end->was_killed |= ending && ending->kind == LOGGED_STATUS && ending->signal != UNKNOWN &&
                       ending->signal != SIGTERM && ending->signal != SIGABRT;
    enum run_stage state = state_after(line, ending, failure);
    if (state == RUN_GOES_ON)
        return;
    /* The job got over whatever came before. */
    if (end->state < RUN_CANNOT_GO_ON &&
        (end->state == RUN_FINISHED || went_far_since(end->progress, progress) ||
         state == RUN_FINISHED))
        *end = (struct run_end){.several = end->several};
    bool own = is_own_end(ending, state);
    if (!*end->quote || (own && !end->has_own_end))
        copy_text(end->quote, sizeof end->quote, span_of(line->exception ?: line->text));
    end->has_own_end |= own;
    end->more_to_come |= (ending && ending->kind >= LOGGED_OOM_KILL) ||
                         text_contains(line->exception, "ProcessRaisedException");
    end->state = state > end->state ? state : end->state;
    end->line_in_file = line->number_in_file;
    end->progress = progress;
    if (line->exception && state < RUN_ENDED)
        end->exception = hash_of_exception(line);
}
