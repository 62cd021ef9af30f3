#include "analyzer/readers/log/runs.h"

#include <string.h>

#include "analyzer/readers/log/failure_facts.h"
#include "analyzer/readers/log/fields.h"

enum {
    /* Fewer lines after a banner may be a paste of the start, put below the error. */
    SHORTEST_QUIET_RUN = 8,
    /* Of one run's stretches, the first ones and the last are kept. */
    MOST_IN_A_RUN = 4,
};

void open_runs(struct log_runs *runs, size_t wanted)
{
    runs->wanted = wanted;
    runs->current = stretch_create();
    runs->current->first_line_in_file = 1;
}

static struct run_summary *summary_of(struct log_runs *runs, int64_t from_last)
{
    return &runs->summaries[(runs->count - from_last) % MOST_LISTED_RUNS];
}

static bool ended_on_gpu_failure(const struct stretch *stretch, struct progress progress)
{
    const struct logged_failure *latest = stretch->failures.latest_error;
    return (latest && !went_far_since(latest->progress_before, progress) &&
            (stretch->seen.output.last_raised_line || symptom_is_sticky(latest->error.symptom))) ||
           stretch->timeouts.list.count;
}

/* What follows a break shows whether it was one. */
static bool is_new_run(const struct stretch *stretch, const struct run_summary *before,
                       int64_t last_line, struct progress progress)
{
    const struct run_end *end = &stretch->end;
    bool has_own_end = end->has_own_end || stretch->timeouts.list.count ||
                       (end->was_killed && end->summary != NO_SUMMARY);
    bool is_quiet_run =
        end->state == RUN_GOES_ON && last_line - stretch->first_line_in_file >= SHORTEST_QUIET_RUN;
    switch (stretch->began_by) {
    case BREAK_BY_EXCEPTION:
        return !end->several;
    case BREAK_BY_SUMMARY:
        if (end->summary != NO_SUMMARY && has_own_end)
            return true;
        if (!went_far_since(stretch->progress_before, progress))
            return false;
        __attribute__((fallthrough));
    case BREAK_BY_PROGRESS:
        /* With its stdout put after its stderr, a job seems to fail first and to work later. */
        return has_own_end || !before->failed || (before->had_progress && end->state != RUN_ENDED);
    case BREAK_BY_OPENING:
        /* The first line may be a warning that comes again as the job winds up. */
        return has_own_end || went_on_since(stretch->progress_before, progress) ||
               (!before->failed && is_quiet_run);
    default:
        return has_own_end || went_on_since(stretch->progress_before, progress) || is_quiet_run;
    }
}

static void drop_closed(struct log_runs *runs, size_t index)
{
    stretch_destroy(runs->closed[index]);
    memmove(runs->closed + index, runs->closed + index + 1,
            (--runs->closed_count - index) * sizeof(void *));
}

/* Where the wanted run's stretches start among the closed ones, or else the oldest run's. */
static size_t start_of_wanted(const struct log_runs *runs)
{
    size_t start = runs->closed_count;
    for (size_t found = 0; start && found < runs->wanted;)
        found += !runs->closed[--start]->continues_run;
    return start;
}

static void keep_closed(struct log_runs *runs, struct stretch *stretch)
{
    size_t in_run = 0;
    while (stretch->continues_run && in_run < runs->closed_count &&
           runs->closed[runs->closed_count - ++in_run]->continues_run)
        ;
    if (in_run >= MOST_IN_A_RUN)
        drop_closed(runs, runs->closed_count - 1);
    if (runs->closed_count == COUNT_OF(runs->closed))
        drop_closed(runs, 0);
    runs->closed[runs->closed_count++] = stretch;
    for (size_t older = start_of_wanted(runs); older; older--)
        drop_closed(runs, 0);
}

static void close_stretch(struct log_runs *runs, int64_t last_line, struct progress progress)
{
    struct stretch *stretch = runs->current;
    stretch->continues_run =
        runs->count && !is_new_run(stretch, summary_of(runs, 1), last_line, progress);
    if (!stretch->continues_run) {
        int64_t first_line = runs->count ? summary_of(runs, 1)->last_line + 1 : 1;
        runs->count++;
        *summary_of(runs, 1) = (struct run_summary){.first_line = first_line};
    }
    struct run_summary *summary = summary_of(runs, 1);
    summary->last_line = last_line;
    summary->had_progress |= progress.shown > stretch->progress_before.shown;
    if (!summary->failed && (summary->failed = ended_on_gpu_failure(stretch, progress)))
        runs->failed++;
    if (!*summary->quote && !went_far_since(stretch->end.progress, progress))
        memcpy(summary->quote, stretch->end.quote, sizeof summary->quote);
    keep_closed(runs, stretch);
    runs->current = NULL;
}

void break_runs(struct log_runs *runs, enum run_break sign, const struct line *line,
                struct progress progress)
{
    struct run_end end = runs->current->end;
    if (end.state == RUN_GOES_ON ||
        (sign >= BREAK_BY_OPENING && went_far_since(end.progress, progress)))
        end.progress = progress;
    close_stretch(runs, sign >= BREAK_BY_OPENING ? line->number_in_file - 1 : end.line_in_file,
                  end.progress);
    runs->current = stretch_create();
    runs->current->began_by = sign;
    runs->current->first_line_in_file = line->number_in_file;
    runs->current->progress_before = end.progress;
    runs->current->failures.progress = runs->current->failures.progress_at_failure = progress;
    runs->current->end.progress = end.progress;
    runs->current->end.follows_summary = sign == BREAK_BY_SUMMARY;
    runs->stretches++;
}

static void list_runs(struct log_runs *runs, struct facts *facts, const char *source)
{
    struct arena *arena = &facts->arena;
    struct logged_runs *listed = LIST_PUSH(arena, &facts->output.logs);
    *listed = (struct logged_runs){
        .source = arena_strdup(arena, source), .count = runs->count, .failed = runs->failed};
    for (int64_t number = 1; number <= runs->count && number <= MOST_LISTED_RUNS; number++) {
        const struct run_summary *summary = summary_of(runs, number);
        *LIST_PUSH(arena, &listed->latest) = (struct logged_run){
            .first_line = summary->first_line,
            .last_line = summary->last_line,
            .failed = summary->failed,
            .ending = *summary->quote ? quote_of(arena, span_of(summary->quote)) : NULL};
    }
}

const struct framework *add_run_facts(struct log_runs *runs, struct facts *facts,
                                      const char *source, int64_t lines, struct progress progress)
{
    close_stretch(runs, lines, progress);
    list_runs(runs, facts, source);
    size_t end = 1;
    while (end < runs->closed_count && runs->closed[end]->continues_run)
        end++;
    const struct stretch *first = runs->closed[0];
    if (end < runs->closed_count)
        progress = runs->closed[end]->progress_before;
    facts->output.progressed |= progress.shown > first->progress_before.shown;
    facts->output.may_follow_failure |= runs->wanted == 1 && runs->count > 1 &&
                                        first->began_by == BREAK_BY_EXCEPTION &&
                                        summary_of(runs, 2)->failed;
    const struct framework *framework = NULL;
    for (size_t i = 0; i < end; i++) {
        add_stretch_facts(runs->closed[i], facts, source, progress);
        framework = framework ?: failing_framework(&runs->closed[i]->failures);
    }
    return framework;
}

void close_runs(struct log_runs *runs)
{
    while (runs->closed_count)
        stretch_destroy(runs->closed[--runs->closed_count]);
    if (runs->current)
        stretch_destroy(runs->current);
}
