/* From the rules' findings to one verdict. */
#include "analyzer/facts/user_code.h"
#include "analyzer/rules/memory.h"
#include "analyzer/rules/rules.h"

enum {
    STEPS_GIVEN = 3,
    RIVALS_GIVEN = 2,
};

struct inquiry *inquire(struct arena *arena, const struct run *run, const struct process *process,
                        const struct failure *failure)
{
    /* Of two findings of equal weight, the earlier rule's stands. */
    static void (*const rules[])(struct inquiry *) = {
        explain_hardware,         explain_bad_index, explain_bad_param,     explain_driver_fault,
        explain_library_mismatch, explain_oom,       explain_arch_mismatch, explain_kernel_fault,
    };
    struct inquiry *inquiry = inquiry_open(arena, run, process, failure);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](inquiry);
    propose_usual_causes(inquiry);
    return inquiry;
}

static void append(struct arena *arena, text_list *list, const text_list *more)
{
    LIST_EACH (text, more)
        add_once(arena, list, *text);
}

/* The heaviest finding of each cause, heaviest first. */
static size_t rank_findings(const struct inquiry *inquiry,
                            struct finding *ranked[CAUSE_UNKNOWN + 1])
{
    bool taken[CAUSE_UNKNOWN + 1] = {false};
    for (size_t count = 0;; count++) {
        struct finding *best = NULL;
        LIST_EACH (finding, &inquiry->findings)
            if (!taken[(*finding)->cause] && (!best || (*finding)->weight > best->weight))
                best = *finding;
        if (!best)
            return count;
        taken[best->cause] = true;
        ranked[count] = best;
    }
}

static void describe_failure(struct verdict *verdict, const struct inquiry *inquiry)
{
    struct arena *arena = inquiry->arena;
    const struct failure *failure = inquiry->failure;
    if (failure->quote)
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "the log says: %s", failure->quote));
    if (failure->pending && inquiry->status == failure->pending)
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "the context already held %s, so %s only noticed it",
                              failure->pending, failure->call));
    else if (inquiry->inner && inquiry->symptom != SYMPTOM_NO_MEMORY)
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "inside it, %s returned %s", inquiry->inner->call,
                              inquiry->inner->status));
    if (failure->driver_log)
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "the driver's log says: %s", failure->driver_log));
}

static void note_coverage(struct inquiry *inquiry)
{
    const struct process *process = inquiry->process;
    if (!process->traced)
        return;
    /* A job that could not start made no calls to miss, and cuBLAS calls cuBLASLt for itself. */
    bool started =
        !symptom_is_at_start(inquiry->symptom) && inquiry->symptom != SYMPTOM_BAD_ORDINAL;
    const struct library *cublas = find_library(process, "cublas");
    const char *unseen = NULL;
    LIST_EACH (library, &process->libraries) {
        bool covered =
            text_equals(library->kind, "cublaslt") && cublas && cublas->seen == ANSWER_YES;
        if (library->seen == ANSWER_NO && started && !covered)
            unseen = arena_printf(inquiry->arena, "%s%s%s", unseen ? unseen : "",
                                  unseen ? ", " : "", file_name(library->path));
    }
    if (unseen)
        leave_unchecked(inquiry, "calls into %s (loaded, but the shim saw none)", unseen);
    if (process->driver_layer == ANSWER_NO)
        leave_unchecked(inquiry, "failures inside cuDNN and cuBLAS (CUDNNWATCH_DRIVER=0)");
    if (process->runtime_layer == ANSWER_NO)
        leave_unchecked(inquiry, "the CUDA runtime's own failures (CUDNNWATCH_RUNTIME=0)");
    if (process->library_layer == ANSWER_NO)
        leave_unchecked(inquiry, "cuDNN's and cuBLAS's own failures (CUDNNWATCH_LIBRARIES=0)");
    if (process->python_layer == ANSWER_NO)
        leave_unchecked(inquiry, "Python lines (CUDNNWATCH_PYTHON=0)");
}

static void leave_open(struct verdict *verdict, struct inquiry *inquiry, struct finding **ranked,
                       size_t count)
{
    struct arena *arena = inquiry->arena;
    verdict->cause = CAUSE_UNKNOWN;
    verdict->confidence = CONFIDENCE_POSSIBLE;
    verdict->action = ACTION_INVESTIGATE;
    if (inquiry->status)
        verdict->detail =
            arena_printf(arena,
                         "%s%s%s has several causes, and the evidence does not "
                         "decide between them",
                         text_contains(inquiry->status, " ") ? "\"" : "", inquiry->status,
                         text_contains(inquiry->status, " ") ? "\"" : "");
    else
        verdict->detail = count ? ranked[0]->detail : "the evidence does not decide";
    if (!inquiry->process->traced && !inquiry->output->windows &&
        !inquiry->run->facts->commands.count && !inquiry->run->traced)
        add_once(
            arena, &verdict->advice,
            "rerun as cudnnwatch run -- COMMAND: it records the free memory, the failure inside "
            "the call and any earlier kernel fault");
    for (size_t i = 0; i < count && i < STEPS_GIVEN; i++) {
        append(arena, &verdict->evidence, &ranked[i]->evidence);
        /* The steps reproduce a failure; a hang has its own. */
        if (inquiry->failure || ranked[i]->cause != CAUSE_KERNEL_FAULT)
            add_once(arena, &verdict->advice, deciding_step(inquiry, ranked[i]->cause));
    }
    if (count && ranked[0]->advice.count && ranked[0]->cause != CAUSE_KERNEL_FAULT)
        add_once(arena, &verdict->advice,
                 arena_printf(arena, "if it is %s, %s", cause_name(ranked[0]->cause),
                              ranked[0]->advice.items[0]));
    add_once(arena, &verdict->skip, "reinstalling, or turning cuDNN off, before that step");
}

static void adopt(struct verdict *verdict, struct inquiry *inquiry, const struct finding *finding)
{
    struct arena *arena = inquiry->arena;
    verdict->cause = finding->cause;
    verdict->confidence = finding->weight >= WEIGHT_CERTAIN  ? CONFIDENCE_CERTAIN
                          : finding->weight >= WEIGHT_LIKELY ? CONFIDENCE_LIKELY
                                                             : CONFIDENCE_POSSIBLE;
    verdict->detail = finding->detail;
    /* A scheduler should not drain a node, or give up on a job, for a guess. */
    verdict->action = verdict->confidence == CONFIDENCE_POSSIBLE && finding->action != ACTION_RETRY
                          ? ACTION_INVESTIGATE
                          : finding->action;
    append(arena, &verdict->evidence, &finding->evidence);
    append(arena, &verdict->advice, &finding->advice);
    append(arena, &verdict->skip, &finding->skip);
}

void conclude(struct verdict *verdict, struct inquiry *inquiry, enum confidence at_most)
{
    struct arena *arena = inquiry->arena;
    const struct failure *failure = inquiry->failure;
    struct finding *ranked[CAUSE_UNKNOWN + 1];
    size_t count = rank_findings(inquiry, ranked);
    if (failure) {
        verdict->process = inquiry->process;
        verdict->failure = failure;
        verdict->where =
            count && ranked[0]->where ? ranked[0]->where : user_frame(&failure->python);
        describe_failure(verdict, inquiry);
    }
    if (count && ranked[0]->weight >= WEIGHT_POSSIBLE)
        adopt(verdict, inquiry, ranked[0]);
    else if (count || failure)
        leave_open(verdict, inquiry, ranked, count);

    /* A rival explanation of a failure is doubt; a second problem in a setup is only more news. */
    if (failure && count > 1 && ranked[1]->weight >= WEIGHT_STRONG && at_most > CONFIDENCE_LIKELY)
        at_most = CONFIDENCE_LIKELY;
    verdict->confidence = verdict->confidence > at_most ? at_most : verdict->confidence;
    for (size_t i = 0; i < count; i++) {
        bool reported = i == 0 || verdict->cause == CAUSE_UNKNOWN;
        if (!reported && ranked[i]->weight >= (failure ? WEIGHT_LIKELY + 1 : WEIGHT_POSSIBLE)) {
            add_once(arena, &verdict->evidence, arena_printf(arena, "also: %s", ranked[i]->detail));
            if (!failure)
                append(arena, &verdict->advice, &ranked[i]->advice);
        }
        if (ranked[i]->cause != CAUSE_UNKNOWN &&
            (reported || !failure ||
             (verdict->confidence != CONFIDENCE_CERTAIN && i <= RIVALS_GIVEN)))
            *LIST_PUSH(arena, &verdict->candidates) = ranked[i]->cause;
        inquiry->ruled_out[ranked[i]->cause % CAUSE_UNKNOWN] = NULL;
    }
    if (count)
        LIST_EACH (suspect, &ranked[0]->suspects)
            *LIST_PUSH(arena, &verdict->suspects) = *suspect;
    if (failure || verdict->cause == CAUSE_OOM)
        verdict->memory = describe_memory(inquiry);

    for (size_t cause = 0; cause < COUNT_OF(inquiry->ruled_out); cause++)
        if (inquiry->ruled_out[cause])
            add_once(arena, &verdict->ruled_out, inquiry->ruled_out[cause]);
    note_coverage(inquiry);
    append(arena, &verdict->unchecked, &inquiry->unchecked);
    append(arena, &verdict->unchecked, &inquiry->host->unchecked);
}
