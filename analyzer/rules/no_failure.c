/* No GPU call failed for good. The job may still have hung, or met a GPU that it has no code for.
 */
#include <string.h>

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/rules.h"
#include "analyzer/rules/stories.h"

enum {
    STUCK_SECONDS = 30
};

static const struct call_in_flight *longest_call(const story_list *stories,
                                                 const struct story **owner)
{
    const struct call_in_flight *longest = NULL;
    LIST_EACH (story, stories)
        LIST_EACH (call, &story->process->in_flight)
            if (!ended_well(story) && (!longest || call->seconds > longest->seconds)) {
                longest = call;
                *owner = story;
            }
    return longest;
}

/* Why the job counts as hung, or NULL. */
static const char *describe_hang(struct facts *facts, const struct call_in_flight *call)
{
    if (call && call->seconds >= STUCK_SECONDS)
        return arena_printf(&facts->arena, "no call failed, but %s had not returned after %.0f s",
                            call->call, call->seconds);
    LIST_EACH (command, &facts->commands)
        if (command->stall_seconds > 0)
            return arena_printf(
                &facts->arena,
                "no call failed, but the job made no progress for %g s, and run ended it",
                command->stall_seconds);
    return NULL;
}

static void explain_hang(struct inquiry *inquiry, const char *hang)
{
    static const enum cause causes[] = {CAUSE_KERNEL_FAULT, CAUSE_DRIVER_FAULT,
                                        CAUSE_ARCH_MISMATCH};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (inquiry->ruled_out[causes[i]])
            continue;
        propose(inquiry, causes[i], WEIGHT_CANDIDATE, ACTION_INVESTIGATE, "%s", hang);
    }
}

static void advise_on_hang(struct verdict *verdict, struct facts *facts)
{
    bool recorded = false;
    LIST_EACH (command, &facts->commands)
        recorded |= command->stall_seconds > 0;
    add_once(&facts->arena, &verdict->advice,
             recorded
                 ? "read stall-*.txt in the trace folder: it shows what each process waited for"
                 : "when it next hangs, cudnnwatch attach --all shows what each rank waits for");
}

static const char *describe_ending(struct arena *arena, const struct story *story)
{
    const char *who = describe_process(arena, story->process);
    if (story->ending == ENDING_SIGNAL)
        return arena_printf(arena, "%s was ended by signal %" PRId64 " (%s)", who,
                            story->ending_code, strsignal((int)story->ending_code));
    return arena_printf(arena, "%s exited with status %" PRId64, who, story->ending_code);
}

static void advise_off_gpu(struct verdict *verdict, const struct inquiry *inquiry)
{
    static const struct {
        enum symptom symptom;
        const char *advice;
    } hints[] = {
        {SYMPTOM_HOST_KILLED, "the host's memory ran out, not the GPU's: ask for more RAM, or use "
                              "fewer data-loader workers"},
        {SYMPTOM_FORKED, "a forked worker cannot use CUDA: start workers with spawn, or keep GPU "
                         "work out of them"},
        {SYMPTOM_PEER_LOST, "another rank died or hung first: report on the logs or traces of all "
                            "ranks together"},
        {SYMPTOM_SHIM_REFUSED, "a program that is linked against musl could not load cudnnwatch's "
                               "shim: start that one as env -u LD_PRELOAD PROGRAM"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        const char *line = said(inquiry, hints[i].symptom);
        if (!line || (hints[i].symptom == SYMPTOM_FORKED && !strstr(line, "CUDA")))
            continue;
        add_once(inquiry->arena, &verdict->evidence,
                 arena_printf(inquiry->arena, "the log says: %s", line));
        add_once(inquiry->arena, &verdict->advice, hints[i].advice);
    }
}

static void describe_recovered(struct verdict *verdict, const struct run *run, bool went_well)
{
    struct arena *arena = &run->facts->arena;
    int64_t recovered = 0;
    const struct judged_failure *without_gpu = NULL;
    LIST_EACH (judged, &verdict->failures) {
        if (!judged->failure || judged->outcome != OUTCOME_RECOVERED)
            continue;
        recovered += judged->failure->count;
        if (symptom_is_at_start(deepest_symptom(judged->failure)) && judged->process->work <= 0)
            without_gpu = judged;
    }
    if (without_gpu) {
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "the job found no usable GPU (%s) and went on without one",
                              without_gpu->failure->status));
        add_once(arena, &verdict->advice,
                 "if it was meant to use one, cudnnwatch doctor says why it cannot");
        if (!went_well)
            *LIST_PUSH(arena, &verdict->candidates) = without_gpu->cause;
        /* The driver is asked only once, so a later demand for a GPU fails with no call to see. */
        if (!went_well && !run->facts->output.exception.quote && without_gpu->process->traced &&
            !text_starts_with(without_gpu->failure->call, "cuda"))
            verdict->confidence = CONFIDENCE_POSSIBLE;
    } else if (recovered) {
        add_once(arena, &verdict->evidence,
                 arena_printf(arena,
                              "the job went on after %" PRId64 " failed call%s, as healthy jobs do",
                              recovered, recovered == 1 ? "" : "s"));
    }
}

static void describe_none(struct verdict *verdict, const struct inquiry *inquiry,
                          const story_list *stories, bool went_well)
{
    struct arena *arena = inquiry->arena;
    const struct python_exception *exception = &inquiry->output->exception;
    const struct story *bad = first_to_end_badly(stories);
    verdict->confidence =
        went_well && !verdict->unchecked.count ? CONFIDENCE_CERTAIN : CONFIDENCE_LIKELY;
    const char *not_understood = went_well ? NULL : inquiry->output->not_understood;
    if (not_understood)
        add_once(arena, &verdict->unchecked,
                 arena_printf(arena, "an error in unknown words: %s", not_understood));
    if ((inquiry->output->partial || not_understood) && !inquiry->run->traced)
        verdict->confidence = CONFIDENCE_POSSIBLE;
    verdict->detail =
        inquiry->run->traced ? "no GPU failure ended the job" : "the log shows no GPU failure";
    *LIST_PUSH(arena, &verdict->candidates) = CAUSE_NONE;
    if (bad) {
        add_once(arena, &verdict->evidence, describe_ending(arena, bad));
        verdict->process = bad->process;
    }
    if (exception->quote && !went_well) {
        verdict->detail = "the job ended on an error in host code, not on a GPU failure";
        verdict->where = user_frame(&exception->python);
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "the log says: %s", exception->quote));
        add_once(arena, &verdict->skip, "reinstalling CUDA or the driver");
    } else if (said(inquiry, SYMPTOM_SHIM_REFUSED) && !went_well) {
        verdict->detail = "a program could not start under cudnnwatch's preload";
    } else if (bad) {
        add_once(arena, &verdict->advice, "look for the cause in the job's own output");
    }
    advise_off_gpu(verdict, inquiry);
    describe_recovered(verdict, inquiry->run, went_well);
}

void judge_without_failure(struct verdict *verdict, const struct run *run,
                           const story_list *stories)
{
    struct arena *arena = &run->facts->arena;
    const struct story *subject = first_to_end_badly(stories);
    bool went_well = run->traced;
    LIST_EACH (story, stories) {
        went_well &= ended_well(story) || !story->process->traced;
        if (!subject && (story->process->traced || !run->traced))
            subject = story;
    }
    LIST_EACH (command, &run->facts->commands)
        went_well &= command_exited_with_0(command);
    const struct call_in_flight *call = longest_call(stories, &subject);
    const char *hang = describe_hang(run->facts, call);
    if (hang)
        advise_on_hang(verdict, run->facts);
    if (!subject && hang) {
        verdict->cause = CAUSE_UNKNOWN;
        verdict->action = ACTION_INVESTIGATE;
        verdict->detail = hang;
        return;
    }
    if (!subject) {
        verdict->confidence = CONFIDENCE_LIKELY;
        verdict->detail = "no process called CUDA";
        return;
    }

    struct inquiry *inquiry = inquiry_open(arena, run, subject->process, NULL);
    bool explained = went_well || log_ends_off_gpu(run);
    bool only_setup = !run->traced && !run->facts->commands.count &&
                      !run->facts->output.exception.quote && !run->facts->output.progressed;
    /* A GPU that failed under one rank may leave the others nothing but a time-out. */
    LIST_EACH (story, stories) {
        if (went_well || inquiry->findings.count || ended_well(story))
            continue;
        struct arena scratch = {0};
        struct inquiry *trial = inquiry_open(&scratch, run, story->process, NULL);
        check_hardware(trial);
        if (trial->findings.count && best_finding(trial)->weight >= WEIGHT_POSSIBLE) {
            inquiry = inquiry_open(arena, run, story->process, NULL);
            check_hardware(inquiry);
        }
        arena_release(&scratch);
    }
    if (!run->traced && !explained)
        check_kernel_fault(inquiry);
    if (only_setup)
        check_driver_fault(inquiry);
    if (only_setup || (!explained && (hang || (call && subject->process->work <= 0))))
        check_arch_mismatch(inquiry);
    if (hang)
        explain_hang(inquiry, hang);
    if (!run->traced)
        inquiry->unchecked.count = inquiry->findings.count ? inquiry->unchecked.count : 0;

    conclude(verdict, inquiry, CONFIDENCE_LIKELY);
    if (call) {
        const char *how_far =
            call->seconds < 0 ? "in" : arena_printf(arena, "%.1f s into", call->seconds);
        add_once(arena, &verdict->evidence,
                 arena_printf(arena, "%s was last seen %s %s",
                              describe_process(arena, subject->process), how_far, call->call));
        verdict->where = user_frame(&call->python);
    }
    if (verdict->cause == CAUSE_NONE)
        describe_none(verdict, inquiry, stories, went_well);
    else
        verdict->process = inquiry->process;
}
