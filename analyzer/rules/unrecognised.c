#include "analyzer/rules/unrecognised.h"

enum {
    /* A program that dies of an error prints little more, unless it aborts or exits with one. */
    CLOSING_LINES = 30
};

struct fatal_words {
    const char *quote;
    enum symptom like;
};

static struct fatal_words find_fatal_words(const struct verdict *verdict, const struct run *run,
                                           const struct job_ending *ending)
{
    const struct process_ending *origin = ending->origin;
    const struct logged_ending *said = NULL;
    if (origin && verdict->finding == FINDING_HOST_ERROR && origin->raised)
        said = origin->exception;
    else if (origin && verdict->finding == FINDING_CRASH)
        said = origin->abort_message;
    if (said && said->reads_like != SYMPTOM_HARMLESS)
        return (struct fatal_words){said->quote, said->reads_like};

    const struct job_output *output = &run->facts->output;
    const struct logged_line *error = &output->unknown_error;
    bool unexplained = verdict->finding == FINDING_EXIT || verdict->finding == FINDING_CRASH ||
                       (verdict->finding == FINDING_NO_FAILURE && !run->traced &&
                        output->lines - error->line <= CLOSING_LINES);
    if (output->unknown_error_reads_like != SYMPTOM_HARMLESS && unexplained && !error->went_on &&
        output->finish.line < error->line)
        return (struct fatal_words){error->quote, output->unknown_error_reads_like};
    return (struct fatal_words){0};
}

void doubt_unrecognised_error(struct verdict *verdict, const struct run *run,
                              const struct job_ending *ending)
{
    struct arena *arena = run->arena;
    struct fatal_words words = find_fatal_words(verdict, run, ending);
    if (!words.quote)
        return;
    verdict->cause = CAUSE_UNKNOWN;
    verdict->finding = FINDING_UNRECOGNISED;
    verdict->detail = SAY(arena, UNRECOGNISED, words.quote);
    verdict->confidence = CONFIDENCE_POSSIBLE;
    verdict->action = ACTION_INVESTIGATE;
    verdict->skip = verdict->unchecked = verdict->advice = (message_list){0};
    add_message(arena, &verdict->evidence, SAY(arena, LOG_SAYS, words.quote));
    verdict->candidates.count = 0;
    for (size_t place = 0; symptom_usual_cause(words.like, place) != CAUSE_NONE; place++)
        *LIST_PUSH(arena, &verdict->candidates) = symptom_usual_cause(words.like, place);
    add_message(arena, &verdict->advice, SAY(arena, LOOK_UP_WORDS));
    if (!run->traced && !run->facts->commands.count && !run->facts->output.windows)
        add_message(arena, &verdict->advice, SAY(arena, RERUN_WATCHED));
}
