#include "analyzer/readers/log/reader.h"

#include <string.h>

#include "analyzer/readers/log/assertions.h"
#include "analyzer/readers/log/core_dumps.h"
#include "analyzer/readers/log/cudnn_log.h"
#include "analyzer/readers/log/environment.h"
#include "analyzer/readers/log/errors.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/gpus.h"
#include "analyzer/readers/log/hints.h"
#include "analyzer/readers/log/keywords.h"
#include "analyzer/readers/log/own_output.h"
#include "analyzer/readers/log/packages.h"
#include "analyzer/readers/log/prefix.h"
#include "analyzer/readers/log/programs.h"
#include "analyzer/readers/log/runs.h"
#include "analyzer/readers/log/wanted_run.h"
#include "analyzer/readers/log/wraps.h"
#include "analyzer/readers/log/xid.h"

enum {
    STACK_LINES = 60 /* between a traceback's last frame and a failure that it belongs to */
};

struct reader {
    struct facts *facts;
    struct matcher matcher;
    int lines_to_follow;
    int64_t own_lines; /* they are not numbered, so they part no lines that belong together */
    const char *limit_passed;
    const struct framework *framework_seen;

    struct own_output own_output;
    struct status_cache statuses;
    struct tracebacks tracebacks;
    struct assertion_parser assertions;
    struct environment_parser environment;
    struct gpu_parser gpus;
    struct cudnn_call cudnn_call;
    struct wraps wraps;
    struct run_breaks breaks;
    struct log_runs runs;
    bool keeps_runs_apart;
};

struct reader *reader_create(struct arena *scratch, struct facts *facts, size_t run)
{
    struct reader *reader = arena_alloc(scratch, sizeof *reader);
    reader->facts = facts;
    reader->matcher.arena = reader->statuses.arena = scratch;
    reader->gpus = start_gpus(facts);
    reader->keeps_runs_apart = run != LOG_AS_ONE_RUN;
    reader->lines_to_follow = 1;
    open_runs(&reader->runs, run ?: LAST_RUN);
    add_phrase_keywords(&reader->matcher);
    add_status_keywords(&reader->matcher);
    add_traceback_keywords(&reader->matcher);
    add_progress_keywords(&reader->matcher);
    add_assertion_keywords(&reader->matcher);
    add_core_dump_keywords(&reader->matcher);
    add_environment_keywords(&reader->matcher);
    add_package_keywords(&reader->matcher);
    add_gpu_keywords(&reader->matcher);
    add_xid_keywords(&reader->matcher);
    add_cudnn_log_keywords(&reader->matcher);
    add_ending_keywords(&reader->matcher);
    add_own_output_keywords(&reader->matcher);
    add_nccl_keywords(&reader->matcher);
    add_timeout_keywords(&reader->matcher);
    add_run_break_keywords(&reader->matcher);
    add_program_keywords(&reader->matcher);
    return reader;
}

const struct matcher *reader_matcher(const struct reader *reader)
{
    return &reader->matcher;
}

/* After a run's end, one more step may show that another has begun. */
static bool may_break_on_progress(const struct reader *reader)
{
    return reader->keeps_runs_apart && reader->runs.current->end.state >= RUN_CANNOT_GO_ON;
}

unsigned reader_wanted_keywords(const struct reader *reader)
{
    /* Once the job is far past its latest failure or ending, more progress says nothing. */
    const struct stretch *stretch = reader->runs.current;
    struct progress now = stretch->failures.progress;
    bool went_far = !may_break_on_progress(reader) &&
                    went_far_since(stretch->failures.progress_at_failure, now) &&
                    went_far_since(stretch->endings.store.progress_at_latest, now) &&
                    went_far_since(stretch->end.progress, now) &&
                    went_far_since(stretch->unknown_error.progress, now);
    return ~((went_far ? KEYWORD_PROGRESS : 0U) |
             (reader->facts->output.programs ? KEYWORD_PROGRAM : 0U) |
             (opening_is_telling(&reader->breaks) ? 0U : KEYWORD_OPENING));
}

bool reader_wants_every_line(const struct reader *reader)
{
    return reader->lines_to_follow > 0;
}

/* Counts the failure, and gives it the traceback that it belongs to. */
static struct logged_failure *add_failure(struct reader *reader, struct line *line,
                                          const struct parsed_error *error)
{
    struct stretch *stretch = reader->runs.current;
    struct logged_failure *failure = count_failure(&stretch->failures, line, error);
    if (!failure || error->severity == SEVERITY_WARNING)
        return failure;
    struct stack_text *stack = stack_of(&reader->tracebacks, line);
    if (error->severity == SEVERITY_RAISED) {
        stretch->seen.output.last_raised_line = line->number;
        /* An error of NCCL's may come of a peer's end, which is for the endings to show. */
        if ((line->exception || !latest_exception(&stretch->exceptions)->line) &&
            !symptom_has(error->symptom, IS_OF_NCCL))
            mark_exception_of_gpu(&stretch->endings, line);
        /* An exception that the failure has claimed took the frames when its name was read. */
        if (!stack->length && !latest_exception(&stretch->exceptions)->line)
            stack = &latest_exception(&stretch->exceptions)->stack;
    }
    if (line->number - stack->line <= STACK_LINES)
        take_stack(&stretch->failures, failure, stack);
    return failure;
}

static struct logged_failure *read_errors(struct reader *reader, struct line *line)
{
    struct stretch *stretch = reader->runs.current;
    const struct stack_text *stack = stack_of(&reader->tracebacks, line);
    struct traceback_context traceback = {stack_ends_at(stack, line),
                                          stack_innermost_file(stack, line)};
    struct line_errors errors = parse_errors(&reader->statuses, line, &traceback);
    struct facts *facts = &stretch->seen;
    for (size_t i = 0; i < errors.hint_count; i++)
        keep_line_with(facts, errors.hints[i], line_text(line));
    if (errors.not_understood && !line->exception)
        keep_unknown_error(stretch, line);
    if (!errors.failed)
        return NULL;
    if (errors.severity_assumed && claim_exception(&stretch->exceptions, line)) {
        errors.error.severity = SEVERITY_RAISED;
        line->unrepeatable = true;
    }
    return add_failure(reader, line, &errors.error);
}

/* True if this line and the one before report a failure only when they are joined. */
static bool read_joined(struct reader *reader, struct line *line, const char *glue)
{
    struct line *joined =
        join_wrapped(&reader->wraps, &reader->matcher, &reader->statuses, line, glue);
    if (!joined)
        return false;
    if (joined->exception)
        claim_exception(&reader->runs.current->exceptions, joined);
    bool failed = read_errors(reader, joined);
    line_follow(line, joined->lines_to_follow);
    line->limit_passed = joined->limit_passed ? joined->limit_passed : line->limit_passed;
    return failed;
}

static struct logged_failure *read_failures(struct reader *reader, struct line *line, bool hurry)
{
    struct stretch *stretch = reader->runs.current;
    struct logged_failure *asserted = NULL;
    struct parsed_error error;
    if (tells_of_core_dump(line))
        return read_core_dump(&stretch->seen, line, &error) ? add_failure(reader, line, &error)
                                                            : NULL;
    if (line->keywords & KEYWORD_ASSERTION && parse_assertion(&reader->assertions, line, &error)) {
        keep_assertions(&stretch->seen, line);
        asserted = add_failure(reader, line, &error);
        if (asserted)
            asserted->first_line_length = 0; /* the expression is quoted, and the rest is noise */
        if (!line->exception)
            return asserted;
    }
    if (read_nccl_line(&stretch->nccl, line, &error))
        return add_failure(reader, line, &error);
    mark_wrapped_warning(&reader->wraps, line);
    bool joined = read_joined(reader, line, " ") || read_joined(reader, line, "");
    note_unfinished(&reader->wraps, line, !hurry);
    if (joined || !(line->keywords & (KEYWORD_PHRASE | KEYWORD_STATUS | KEYWORD_TROUBLE)))
        return asserted;
    struct logged_failure *failure = read_errors(reader, line);
    return failure ? failure : asserted;
}

static void read_cudnn_entry(struct reader *reader, struct line *line)
{
    struct parsed_error error;
    if (!read_cudnn_log(&reader->cudnn_call, &reader->statuses, line, &error))
        return;
    struct logged_failure *failure = add_failure(reader, line, &error);
    /* The first reason of an entry is the innermost. */
    if (failure && failure->count == 1) {
        struct arena *arena = &reader->runs.current->seen.arena;
        struct cudnn_call *call = arena_alloc(arena, sizeof *call);
        *call = reader->cudnn_call;
        failure->cudnn_call = call;
        failure->reason = cudnn_log_reason(arena, line);
    }
}

static void read_setup(struct reader *reader, struct line *line, bool is_frame)
{
    if (!reader->framework_seen && (is_frame || (!line->is_source && names_package_folder(line))))
        reader->framework_seen = framework_of_output(line->text);
    reader->facts->output.windows |= is_frame && strstr(line->text, ":\\");
    /* Quoted code counts here: it may set CUDA_VISIBLE_DEVICES. */
    if (line->keywords & KEYWORD_SETUP)
        read_environment(&reader->environment, reader->facts, line);
    if (line->is_source)
        return;
    const struct framework *installed =
        line->keywords & KEYWORD_PACKAGE ? read_packages(reader->facts, line) : NULL;
    reader->framework_seen = reader->framework_seen ? reader->framework_seen : installed;
    read_gpus(&reader->gpus, line);
    if (line->keywords & KEYWORD_PROGRAM)
        read_program(&reader->facts->output, line);
    if (line->keywords & KEYWORD_WORLD)
        read_world_size(&reader->runs.current->seen.output, line);
}

/* The stretch that the line belongs to, which it may start. */
static struct stretch *stretch_for(struct reader *reader, struct line *line)
{
    struct stretch *stretch = reader->runs.current;
    if (!reader->keeps_runs_apart)
        return stretch;
    enum run_break sign =
        find_run_break(&reader->breaks, &stretch->end, line, stack_of(&reader->tracebacks, line),
                       stretch->failures.progress);
    if (sign)
        break_runs(&reader->runs, sign, line, stretch->failures.progress);
    return reader->runs.current;
}

static void read_events(struct reader *reader, struct line *line, bool hurry,
                        struct line_effect *effect)
{
    struct stretch *stretch = stretch_for(reader, line);
    struct stack_text *stack = stack_of(&reader->tracebacks, line);
    struct progress progress = stretch->endings.store.progress = stretch->failures.progress;
    if (stretch->timeouts.recording)
        read_recorded_frame(&stretch->timeouts, line);
    if (line->keywords & KEYWORD_TIMEOUT)
        read_timeout(&stretch->timeouts, line, stack, progress);
    const struct kept_ending *ending = read_ending(&stretch->endings, line, stack);
    effect->failure = read_failures(reader, line, hurry);
    if (!effect->failure) {
        continue_message(&stretch->failures, line);
        if (line->exception)
            read_exception(&stretch->exceptions, stack, line);
        else if (line->keywords & KEYWORD_PROGRESS)
            effect->progress = progress_shown(line);
    }
    if (line->keywords & KEYWORD_ABORT) {
        line->unrepeatable = true;
        if (abort_follows_error(&stretch->failures, line->number))
            stretch->seen.output.last_raised_line = line->number;
    }
    if (line->keywords & KEYWORD_RETRY)
        note_retry(&stretch->failures, line);
    if (tells_of_finish(line))
        keep_finish(stretch, line);
    add_progress(&stretch->failures.progress, effect->progress);
    note_summary(&stretch->end, &stretch->endings.summary, line);
    note_run_end(&stretch->end, line, ending, effect->failure, stretch->failures.progress);
}

static void read_job_line(struct reader *reader, struct line *line, bool hurry,
                          struct line_effect *effect)
{
    struct stretch *stretch = reader->runs.current;
    if (line->keywords & KEYWORD_KERNEL_LOG && read_xid(&stretch->seen, line))
        return;
    if (is_cudnn_log(line)) {
        read_cudnn_entry(reader, line);
        return;
    }
    if (read_crash_stack(&stretch->endings.store, &stretch->endings.dump, line)) {
        read_setup(reader, line, true);
        return;
    }
    find_exception(line);
    read_setup(reader, line, read_traceback(&reader->tracebacks, line));
    if (!line->is_source)
        read_events(reader, line, hurry, effect);
    learn_opening(&reader->breaks, &reader->matcher, line,
                  reader->runs.current->end.state != RUN_GOES_ON);
}

struct line_effect reader_read_line(struct reader *reader, char *text, struct line_place place,
                                    bool hurry)
{
    struct line line;
    find_keywords(&reader->matcher, &line, text, place.order);
    line.number_in_file = place.in_file;
    strip_prefixes(&line);
    struct line_effect effect = {.is_own_output = is_own_output(&reader->own_output, &line)};
    if (effect.is_own_output) {
        reader->own_lines++;
    } else {
        reader->lines_to_follow -= reader->lines_to_follow > 0;
        line.number -= reader->own_lines;
        read_job_line(reader, &line, hurry, &effect);
    }
    if (line.lines_to_follow > reader->lines_to_follow)
        reader->lines_to_follow = line.lines_to_follow;
    reader->limit_passed = line.limit_passed ? line.limit_passed : reader->limit_passed;
    effect.layout = line.layout;
    effect.layout.text = line_offset(&line, line.text);
    effect.layout.indent = (uint16_t)line.indent;
    effect.stretch = reader->runs.stretches;
    effect.repeatable = !line.unrepeatable && !reader->lines_to_follow;
    return effect;
}

bool reader_repeat_line(struct reader *reader, const struct line_effect *effect, int64_t order)
{
    struct stretch *stretch = reader->runs.current;
    if (effect->stretch != reader->runs.stretches ||
        (effect->progress.shown && may_break_on_progress(reader)))
        return false;
    add_progress(&stretch->failures.progress, effect->progress);
    if (effect->failure)
        count_failure_again(&stretch->failures, effect->failure, order - reader->own_lines);
    return true;
}

bool reader_read_laid_out(struct reader *reader, const struct layout *layout, char *text,
                          size_t length, int64_t order)
{
    const struct stretch *stretch = reader->runs.current;
    struct line line;
    lay_out_line(&line, text, length, layout);
    line.number = order;
    if (is_near_own_output(&reader->own_output, &line))
        return false;
    line.number -= reader->own_lines;
    if (is_in_crash_dump(&stretch->endings.dump, &line))
        return false;
    if (layout->sort == LAID_OUT_AS_CUDNN_ENTRY)
        read_cudnn_entry(reader, &line);
    else if (!repeat_traceback_line(&reader->tracebacks, &line))
        return false;
    reader->lines_to_follow -= reader->lines_to_follow > 0;
    if (line.lines_to_follow > reader->lines_to_follow)
        reader->lines_to_follow = line.lines_to_follow;
    return true;
}

void reader_destroy(struct reader *reader)
{
    close_runs(&reader->runs);
}

void reader_finish(struct reader *reader, const char *source, int64_t lines)
{
    struct facts *facts = reader->facts;
    struct job_output *output = &facts->output;
    finish_gpus(&reader->gpus);
    const struct framework *framework =
        add_run_facts(&reader->runs, facts, source, lines, reader->runs.current->failures.progress);
    if (!framework && !output->framework)
        framework = reader->framework_seen;
    if (framework)
        output->framework = framework->name;
    if (reader->limit_passed) {
        output->partial = true;
        *LIST_PUSH(&facts->arena, &facts->notes) =
            arena_printf(&facts->arena, "%s: %s, so the later ones were merged or left out", source,
                         reader->limit_passed);
    }
    if (reader->own_output.verdict_seen)
        *LIST_PUSH(&facts->arena, &facts->notes) = arena_printf(
            &facts->arena, "%s: it holds an earlier report of cudnnwatch's, which was passed over",
            source);
}
