#include "analyzer/readers/runs/load.h"

#include "analyzer/readers/classify.h"
#include "analyzer/readers/log/log.h"
#include "analyzer/readers/runs/logged_runs.h"
#include "analyzer/readers/symbols.h"

enum {
    MAX_FILE_NOTES = 5,
    MOST_JUDGED_FOR_A_NOTE = 20, /* each may have a copy of stderr to be read */
};

static void note_left_out(struct facts *facts, struct attempt_index *index,
                          const struct attempt *chosen, const char *option)
{
    size_t others = index->attempts->count - 1, judged = 0, failed = 0;
    if (!others)
        return;
    LIST_EACH (attempt, index->attempts) {
        if (attempt != chosen && judged < MOST_JUDGED_FOR_A_NOTE) {
            failed += attempt_failed(index, attempt);
            judged++;
        }
    }
    struct arena *arena = &facts->arena;
    const char *among = judged < others ? arena_printf(arena, " of the newest %zu", judged) : "";
    *LIST_PUSH(arena, &facts->notes) = arena_printf(
        arena, "%zu other %s left out%s: `report --list` shows them, and %s N chooses one", others,
        others == 1 ? "run or attempt" : "runs or attempts",
        failed ? arena_printf(arena, " (%zu%s ended on a GPU failure)", failed, among) : "",
        option);
}

static void note_unread(struct facts *facts, size_t traces, const char *option)
{
    *LIST_PUSH(&facts->arena, &facts->notes) =
        arena_printf(&facts->arena,
                     "other runs left out, with %zu traces: `report --list` shows them, %s N "
                     "chooses one, and `clean` removes old ones",
                     traces, option);
}

static void complain_of_no_such(const struct wanted_attempt *wanted)
{
    const char *kind = wanted->run ? "run" : wanted->job ? "job" : "process";
    complain("no %s %s here: `cudnnwatch report --list` shows what there is", kind,
             wanted->run ?: wanted->job ?: wanted->pid);
}

static void note_files(struct facts *facts, const text_list *notes, const char *the_rest)
{
    for (size_t i = 0; i < notes->count && i < MAX_FILE_NOTES; i++)
        *LIST_PUSH(&facts->arena, &facts->notes) = notes->items[i];
    if (notes->count > MAX_FILE_NOTES)
        *LIST_PUSH(&facts->arena, &facts->notes) =
            arena_printf(&facts->arena, "%zu more %s", notes->count - MAX_FILE_NOTES, the_rest);
}

/* Leaves the chosen traces in the facts, and after them the processes that were read from logs. */
static void keep_only(struct facts *facts, const struct attempt *chosen)
{
    __typeof__(facts->processes) kept = {0};
    text_list flaws = {0};
    LIST_EACH (trace, &chosen->traces) {
        struct process *process = (*trace)->process;
        *LIST_PUSH(&facts->arena, &kept) = process;
        if ((*trace)->flaw)
            *LIST_PUSH(&facts->arena, &flaws) =
                arena_printf(&facts->arena, "%s: %s", process->source, (*trace)->flaw);
    }
    LIST_EACH (process, &facts->processes)
        if (!(*process)->traced)
            *LIST_PUSH(&facts->arena, &kept) = *process;
    facts->processes = kept;
    note_files(facts, &flaws, "traces are cut off or damaged");
}

static void name_frames(struct facts *facts)
{
    struct symbols symbols = {.arena = &facts->arena};
    struct table done = {0}; /* ranks share their stacks */
    LIST_EACH (process, &facts->processes) {
        LIST_EACH (failure, &(*process)->failures) {
            size_t known = done.count;
            table_entry(&facts->arena, &done, &failure->backtrace.items, sizeof(void *));
            if (done.count > known)
                symbols_fill(&symbols, &failure->backtrace);
            if (!(*process)->python_version)
                failure->source = symbols_source_lines(&symbols, &failure->backtrace);
            if (failure->memory_table)
                symbols_fill_table(&symbols, failure->memory_table);
        }
        LIST_EACH (table, &(*process)->memory_tables)
            if (!(*process)->python_version) /* else they are a framework's, and slow to name */
                symbols_fill_table(&symbols, table);
    }
    symbols_close(&symbols);
}

bool load_run(struct facts *facts, char *const *paths, size_t count,
              const struct load_options *options)
{
    const struct wanted_attempt *wanted = &options->wanted;
    const char *only_run = options->saved_only ? wanted->run : NULL;
    const char *option = options->choosing_option ?: "--run";
    bool wants_newest = !wanted->run && !wanted->job && !wanted->pid;
    struct inputs inputs = {.reader = {.facts = facts, .only_run = only_run},
                            .may_be_empty = options->may_be_empty,
                            .newest_only = wants_newest,
                            .run_is_chosen = !wants_newest,
                            .log_run = number_of_run(wanted->run) ?: LAST_RUN};
    if (!read_inputs(&inputs, paths, count))
        return false;

    if (only_run)
        inputs.saved_runs.count = 0;
    attempt_list attempts = find_attempts(&facts->arena, &inputs);
    struct attempt_index index = {.arena = &facts->arena,
                                  .folders = &inputs.folders,
                                  .attempts = &attempts,
                                  .ended_on_gpu_failure = options->ended_on_gpu_failure};
    const struct attempt *chosen = choose_attempt(&attempts, wanted);
    struct attempt no_traces = {.untraced_run = wanted->run};
    if (chosen && inputs.unread && inputs.newest_only) {
        note_unread(facts, inputs.unread + inputs.reader.traces.count - chosen->traces.count,
                    option);
    } else if (chosen) {
        note_left_out(facts, &index, chosen, option);
    } else if (wants_newest || options->may_be_empty ||
               (!attempts.count && logs_have_run(facts, number_of_run(wanted->run)))) {
        chosen = &no_traces;
    } else {
        complain_of_no_such(wanted);
        return false;
    }
    keep_only(facts, chosen);
    note_other_logged_runs(facts, inputs.log_run, attempts.count ? NULL : option);
    if (!only_run)
        note_files(facts, &inputs.passed_over, "files were passed over");

    attempt_complete(&index, chosen, facts, !options->saved_only);
    if (!options->saved_only)
        host_gather_afterwards(facts);
    name_frames(facts);
    facts_classify(facts);
    return true;
}
