#include "analyzer/rules/collectives/collectives.h"
#include "analyzer/rules/conclusion.h"
#include "analyzer/rules/coverage.h"
#include "analyzer/rules/endings/describe.h"
#include "analyzer/rules/endings/origin.h"
#include "analyzer/rules/environment.h"
#include "analyzer/rules/logged_ranks.h"
#include "analyzer/rules/no_failure.h"
#include "analyzer/rules/outcomes/aborted.h"
#include "analyzer/rules/rank_states.h"
#include "analyzer/rules/stalls/stalls.h"
#include "analyzer/rules/undecided.h"
#include "analyzer/rules/where.h"

static enum cause cause_of(const struct run *run, const struct process_outcome *outcome)
{
    struct arena scratch = {0};
    struct rule_subject subject = {.process = outcome->process,
                                   .failure = outcome->deciding->failure};
    const struct finding *best = best_finding(explain_failure(&scratch, run, subject));
    enum cause cause = best && best->weight >= WEIGHT_POSSIBLE ? best->cause : CAUSE_UNKNOWN;
    arena_release(&scratch);
    return cause;
}

/* Failures that a process did not get over share the cause of its deciding one. */
static void list_failures(struct verdict *verdict, const struct run *run,
                          const struct job_outcome *job)
{
    LIST_EACH (outcome, &job->processes) {
        enum cause shared = CAUSE_NONE;
        if (outcome->deciding) {
            bool as_verdict = job->first && (outcome == job->first ||
                                             outcome->deciding->outcome == OUTCOME_FOLLOW_ON);
            shared = as_verdict ? verdict->cause : cause_of(run, outcome);
        }
        EACH_FAILURE (judged, outcome) {
            if (!judged->failure)
                continue;
            bool shares = outcome->deciding && judged->outcome != OUTCOME_RECOVERED;
            judged->cause = shares ? shared : face_value(root_symptom(judged->failure));
            *LIST_PUSH(run->arena, &verdict->failures) = *judged;
        }
    }
}

/* The log's message has the allocator's figures, which the trace of the same failure lacks. */
static const struct failure *with_logged_figures(const struct run *run,
                                                 const struct process_outcome *outcome)
{
    const struct failure *failure = outcome->deciding->failure;
    LIST_EACH (process, &run->facts->processes) {
        int64_t rank = (*process)->rank;
        if ((*process)->traced || failure->allocator ||
            (rank != UNKNOWN && rank != outcome->process->rank))
            continue;
        LIST_EACH (logged, &(*process)->failures) {
            if (!logged->allocator || logged->severity != SEVERITY_RAISED)
                continue;
            struct failure *joined = arena_alloc(run->arena, sizeof *joined);
            *joined = *failure;
            joined->allocator = logged->allocator;
            return joined;
        }
    }
    return failure;
}

static void judge_run(struct verdict *verdict, const struct run *run)
{
    struct job_outcome job = find_job_outcome(run);
    const struct job_ending *ending = find_job_ending(run, &job.processes);
    const struct rank_comparison *ranks = compare_ranks(run, verdict->stalls, ending, &job);
    if (job.first) {
        struct rule_subject subject = {.process = job.first->process,
                                       .failure = with_logged_figures(run, job.first)};
        subject = join_dump_to_trace(run, &job.processes, subject);
        conclude(verdict, explain_failure(run->arena, run, subject), job.first->at_most);
        verdict->failure = job.first->deciding->failure;
    }
    mark_lost_peers(ending, &job.processes);
    list_failures(verdict, run, &job);
    if (!job.first)
        judge_without_failure(verdict, run, &job.processes, ending);
    judge_collectives(verdict, ranks);
    blame_awaited_peer(verdict, run, ending);
    add_messages(run->arena, &verdict->evidence, &job.evidence);
    state_ending(verdict, run, ending);
    allow_for_stderr(verdict, run);
    find_rank_states(run, verdict);
    find_rank_of_failure(verdict, run);
}

struct verdict *judge(struct arena *arena, const struct facts *facts)
{
    struct verdict *verdict = arena_alloc(arena, sizeof *verdict);
    verdict->ending = ending_of_kind(ENDING_KIND_UNKNOWN);
    struct run run = run_open(arena, facts);
    struct stall_diagnosis *stalls = facts->live ? diagnose_stalls(&run) : NULL;
    verdict->stalls = stalls;
    if (facts->environment)
        judge_environment(verdict, &run);
    else if (!facts->live || facts->live->sampling == SAVED_BY_RUN)
        judge_run(verdict, &run);
    else
        judge_running_ranks(&run, stalls);
    complete_where(verdict, facts);
    return verdict;
}
