#include "analyzer/rules/rules.h"
#include "analyzer/rules/stories.h"

static story_list open_stories(struct verdict *verdict, const struct run *run)
{
    struct facts *facts = run->facts;
    size_t total = 0;
    LIST_EACH (process, &facts->processes)
        total += (*process)->failures.count;
    verdict->failures.items =
        arena_alloc(&facts->arena, (total + 1) * sizeof *verdict->failures.items);
    verdict->failures.capacity = total + 1;

    story_list stories = {0};
    LIST_EACH (process, &facts->processes) {
        struct story *story = LIST_PUSH(&facts->arena, &stories);
        story->process = *process;
        story->failures = verdict->failures.items + verdict->failures.count;
        LIST_EACH (failure, &(*process)->failures)
            *LIST_PUSH(&facts->arena, &verdict->failures) =
                (struct judged_failure){.process = *process,
                                        .failure = failure,
                                        .cause = face_value(deepest_symptom(failure))};
        ((*process)->traced ? settle_trace : settle_log)(run, story);
    }
    return stories;
}

/* A story's failures that were not recovered from share the cause of the deciding one. */
static void spread_cause(struct story *story, enum cause cause)
{
    for (size_t i = 0; i < story->process->failures.count; i++)
        if (story->failures[i].outcome != OUTCOME_RECOVERED)
            story->failures[i].cause = cause;
}

static enum cause cause_of(const struct run *run, const struct story *story)
{
    struct arena scratch = {0};
    const struct finding *best =
        best_finding(inquire(&scratch, run, story->process, story->deciding->failure));
    enum cause cause = best && best->weight >= WEIGHT_POSSIBLE ? best->cause : CAUSE_UNKNOWN;
    arena_release(&scratch);
    return cause;
}

/* The log's message has the allocator's figures, which the trace of the same failure lacks. */
static const struct failure *with_logged_figures(const struct run *run, const struct story *story)
{
    const struct failure *failure = story->deciding->failure;
    LIST_EACH (process, &run->facts->processes) {
        int64_t rank = (*process)->rank;
        if ((*process)->traced || failure->allocator ||
            (rank != UNKNOWN && rank != story->process->rank))
            continue;
        LIST_EACH (logged, &(*process)->failures) {
            if (!logged->allocator || logged->tone != TONE_RAISED)
                continue;
            struct failure *joined = arena_alloc(&run->facts->arena, sizeof *joined);
            *joined = *failure;
            joined->allocator = logged->allocator;
            return joined;
        }
    }
    return failure;
}

static void drop_merged_failures(struct verdict *verdict)
{
    size_t kept = 0;
    LIST_EACH (judged, &verdict->failures)
        if (judged->failure)
            verdict->failures.items[kept++] = *judged;
    verdict->failures.count = kept;
}

static bool has_stderr_copy(const struct facts *facts, enum stderr_copy kind)
{
    LIST_EACH (command, &facts->commands)
        if (command->stderr_copy == kind && !command_exited_with_0(command))
            return true;
    return false;
}

/* A line in a shared file may be another job's, so it proves nothing that a trace does not. */
static void allow_for_stderr(struct verdict *verdict, struct facts *facts)
{
    if (has_stderr_copy(facts, STDERR_NOT_KEPT) && !facts->output.lines)
        add_once(&facts->arena, &verdict->unchecked,
                 "the job's stderr (no copy was kept; if it went to a log, name that too)");
    if (!has_stderr_copy(facts, STDERR_SHARED))
        return;
    bool traced = verdict->failure && verdict->process && verdict->process->traced;
    if (traced ? !facts->output.assertions.count
               : verdict->cause == CAUSE_NONE && !facts->output.exception.quote)
        return;
    add_once(&facts->arena, &verdict->unchecked,
             "whose lines the log holds (other processes write to the same file: give each job "
             "its own)");
    enum confidence at_most = traced ? CONFIDENCE_LIKELY : CONFIDENCE_POSSIBLE;
    if (verdict->confidence > at_most)
        verdict->confidence = at_most;
    if (!traced && verdict->cause != CAUSE_NONE)
        verdict->action = ACTION_INVESTIGATE;
}

struct verdict *judge_run(struct facts *facts)
{
    struct verdict *verdict = arena_alloc(&facts->arena, sizeof *verdict);
    struct run run;
    run_open(&run, facts);
    story_list stories = open_stories(verdict, &run);
    if (run.traced)
        merge_logs_into_traces(&run, &stories);

    text_list order = {0};
    struct story *first = find_first_failure(&run, &stories, &order);
    if (first) {
        conclude(verdict,
                 inquire(&facts->arena, &run, first->process, with_logged_figures(&run, first)),
                 first->at_most);
        verdict->failure = first->deciding->failure;
        if (first->process->traced && first->deciding->outcome == OUTCOME_UNKNOWN)
            add_once(&facts->arena, &verdict->evidence,
                     ended_well(first)
                         ? "the process exited with status 0, but did no GPU work after this"
                         : "no GPU work succeeded after this, but nothing shows that it "
                           "ended the process");
        LIST_EACH (line, &order)
            add_once(&facts->arena, &verdict->evidence, *line);
    } else {
        judge_without_failure(verdict, &run, &stories);
    }
    LIST_EACH (story, &stories) {
        if (!story->deciding)
            continue;
        bool shares = first && (story == first || story->deciding->outcome == OUTCOME_FOLLOW_ON);
        spread_cause(story, shares ? verdict->cause : cause_of(&run, story));
    }
    drop_merged_failures(verdict);
    allow_for_stderr(verdict, facts);
    return verdict;
}

struct verdict *judge_environment(struct facts *facts)
{
    struct verdict *verdict = arena_alloc(&facts->arena, sizeof *verdict);
    if (!facts->processes.count)
        facts_add_process(facts, "environment");
    struct run run;
    run_open(&run, facts);
    struct inquiry *inquiry = inquiry_open(&facts->arena, &run, facts->processes.items[0], NULL);
    check_hardware(inquiry);
    check_driver_fault(inquiry);
    check_bad_index(inquiry);
    check_library_mismatch(inquiry);
    check_arch_mismatch(inquiry);
    check_oom(inquiry);
    conclude(verdict, inquiry, CONFIDENCE_CERTAIN);
    if (verdict->cause == CAUSE_NONE) {
        verdict->confidence = CONFIDENCE_LIKELY;
        verdict->detail = "nothing found that would stop a job";
        *LIST_PUSH(&facts->arena, &verdict->candidates) = CAUSE_NONE;
    }
    return verdict;
}
