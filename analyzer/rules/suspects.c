#include "analyzer/rules/suspects.h"

#include "analyzer/facts/user_code.h"
#include "analyzer/knowledge/kernel_names.h"
#include "analyzer/rules/coverage.h"
#include "analyzer/rules/dumped_kernel.h"
#include "analyzer/rules/launch_window.h"
#include "analyzer/rules/replays.h"

enum {
    LINES_NAMED = 4
};

static bool can_hold(const struct launch *launch, const struct assertion_kind *kind, bool has_text)
{
    return has_text ? kernel_may_hold_assertion(launch->kernel, kind)
                    : kernel_holds_assertion(launch->kernel, kind);
}

static void add_suspect(struct finding *finding, const struct launch *launch)
{
    LIST_EACH (suspect, &finding->suspects)
        if (*suspect == launch)
            return;
    *LIST_PUSH(finding->arena, &finding->suspects) = launch;
}

/* Adds the launches that hold the assertion and, if there are any, those that may hold anything. */
static void add_holders(struct finding *finding, const struct launch_window *window,
                        const struct assertion_kind *kind, bool has_text)
{
    bool any = false, any_forward = false;
    LIST_EACH (launch, &window->launches) {
        bool fits = can_hold(launch, kind, has_text);
        any |= fits;
        any_forward |= fits && !launch->backward;
    }
    LIST_EACH (launch, &window->launches) {
        /* A backward kernel sees the same indices as its forward one, which would have asserted
         * first. */
        bool fits = can_hold(launch, kind, has_text) && !(any_forward && is_derived_launch(launch));
        if (any && (fits || launch_is_opaque(launch)))
            add_suspect(finding, launch);
    }
}

/* Gives false, and adds nothing, if no kernel is known to hold the assertion. */
static bool add_fitting(struct finding *finding, const struct launch_window *window,
                        const struct assertion_kind *kind, bool has_text)
{
    add_holders(finding, window, kind, has_text);
    /* With no text, the assertion that fired may be any in the table. The commonest go first. */
    for (size_t i = 0; !has_text && i < assertion_kind_count; i++)
        add_holders(finding, window, &assertion_kinds[i], false);
    if (!finding->suspects.count)
        return false;
    LIST_EACH (launch, &window->launches)
        if (!has_text && kernel_is_custom(launch->kernel))
            add_suspect(finding, launch);
    return true;
}

enum fit {
    FIT_LIBRARY,
    FIT_CUSTOM,
    FIT_ASSERTS, /* it is known to hold an assertion, and the text of the one that fired is lost */
    FIT_DUMPED,  /* it is a core dump's kernel or, where no launch is, a call that may hold that */
    FIT_NAMED,   /* by the assertion's text */
};

static enum fit fit_of(const struct rule_context *context, const struct launch_window *window,
                       const struct launch *launch)
{
    LIST_EACH (function, &context->output->asserting_functions)
        if (kernel_is_function(launch->kernel, *function))
            return FIT_NAMED;
    if (window->dumped_kernel)
        return (window->narrowed_to_dump ? !launch_is_opaque(launch)
                                         : kernel_is_library_call(launch->kernel))
                   ? FIT_DUMPED
                   : FIT_LIBRARY;
    bool text_lost = context->root.symptom == SYMPTOM_ASSERTION && !context->output->assertion.text;
    for (size_t i = 0; text_lost && i < assertion_kind_count; i++)
        if (kernel_holds_assertion(launch->kernel, &assertion_kinds[i]))
            return FIT_ASSERTS;
    return kernel_is_custom(launch->kernel) ? FIT_CUSTOM : FIT_LIBRARY;
}

/* Equal fits keep their order. Gives the best fit, or FIT_LIBRARY if none is better than another.
 */
static enum fit rank_by_fit(suspect_list *suspects, const struct rule_context *context,
                            const struct launch_window *window)
{
    suspect_list by_fit[FIT_NAMED + 1] = {0};
    LIST_EACH (suspect, suspects) {
        suspect_list *equals = &by_fit[fit_of(context, window, *suspect)];
        *LIST_PUSH(context->arena, equals) = *suspect;
    }
    enum fit best = FIT_LIBRARY;
    size_t place = 0;
    for (int fit = FIT_NAMED; fit >= FIT_LIBRARY; fit--) {
        if (!place && by_fit[fit].count && by_fit[fit].count < suspects->count)
            best = (enum fit)fit;
        LIST_EACH (suspect, &by_fit[fit])
            suspects->items[place++] = *suspect;
    }
    return best;
}

struct lines {
    const struct python_frame *first;
    size_t count; /* up to one more than LINES_NAMED */
    const struct message *names;
};

static struct lines lines_of(struct arena *arena, const suspect_list *suspects)
{
    const struct python_frame *seen[LINES_NAMED + 1];
    message_list names = {0};
    size_t count = 0;
    LIST_EACH (suspect, suspects) {
        const struct python_frame *frame = user_frame(&(*suspect)->python);
        bool is_new = frame && count <= LINES_NAMED;
        for (size_t i = 0; is_new && i < count; i++)
            is_new = !same_line(seen[i], frame);
        if (!is_new)
            continue;
        if (count < LINES_NAMED)
            *LIST_PUSH(arena, &names) = SAY(arena, LINE, frame->file, frame->line);
        seen[count++] = frame;
    }
    return (struct lines){count ? seen[0] : NULL, count,
                          count > LINES_NAMED ? SAY(arena, LINES_AND_MORE, names)
                                              : SAY(arena, LINES, names)};
}

static void advise_rerun(struct finding *finding, const struct rule_context *context)
{
    bool in_known_graph = count_replayed(&finding->suspects) > 1;
    if (in_known_graph)
        advise(finding, BLOCK_WITHOUT_GRAPH);
    if (in_known_graph || launches_block(context->process))
        return;
    if (context->process->traced)
        advise(finding, BLOCK_LAUNCHES);
    else if (!programs_with(context->failure ? context->failure->programs : 0, NO_TORCH))
        advise(finding, RERUN_FOR_LINE);
}

/* One line may look up several tables, and only a rerun tells which of them failed. */
static bool limits_differ(const suspect_list *suspects)
{
    int64_t first = 0;
    LIST_EACH (suspect, suspects) {
        first = first ? first : (*suspect)->limit;
        if ((*suspect)->limit && (*suspect)->limit != first)
            return true;
    }
    return false;
}

static void explain_settled(struct finding *finding, const struct rule_context *context,
                            const struct lines *lines, bool narrowed, bool dumped)
{
    if (dumped && lines->count)
        because(finding, ONLY_LINE_OF_KERNEL, lines->names);
    else if (finding->suspects.count == 1 && launches_block(context->process))
        because(finding, LAUNCHES_BLOCK);
    else if (lines->count && narrowed)
        because(finding, ONLY_LINE_FITS, lines->names);
    else if (lines->count)
        because(finding, ONLY_LINE_LAUNCHED, lines->names);
    else
        because(finding, ONLY_LAUNCH_FITS, finding->suspects.items[0]->kernel);
    if (limits_differ(&finding->suspects))
        advise_rerun(finding, context);
    else if (lines->count && !launches_block(context->process))
        advise_against(finding, SKIP_LAUNCH_BLOCKING);
}

static void explain_unsettled(struct finding *finding, const struct rule_context *context,
                              const struct lines *lines)
{
    if (lines->count > 1)
        because(finding, SEVERAL_LINES_FIT, finding->suspects.count, lines->names);
    else if (lines->count)
        because(finding, UNSEEN_MAY_FIT, lines->names);
    bool in_graph = false;
    LIST_EACH (suspect, &finding->suspects)
        in_graph |= (*suspect)->graph;
    if (in_graph)
        advise(finding, RUN_WITHOUT_GRAPH);
    advise_rerun(finding, context);
}

void name_suspects(struct finding *finding, struct rule_context *context,
                   const struct assertion_kind *kind)
{
    struct launch_window window = open_launch_window(context);
    bool narrowed = kind && add_fitting(finding, &window, kind, context->output->assertion.text);
    if (!narrowed)
        LIST_EACH (launch, &window.launches)
            *LIST_PUSH(finding->arena, &finding->suspects) = launch;

    if (window.dumped_kernel)
        because(finding, DUMP_NAMES, window.dumped_kernel);
    enum fit lead = rank_by_fit(&finding->suspects, context, &window);
    struct lines lines = lines_of(finding->arena, &finding->suspects);
    if (lines.count > 1 && lead == FIT_NAMED)
        because(finding, FIRST_BY_NAME, finding->suspects.items[0]->kernel);
    else if (lines.count > 1 && lead == FIT_CUSTOM)
        because(finding, FIRST_AS_CUSTOM, finding->suspects.items[0]->kernel);
    bool first_leads = lead != FIT_LIBRARY && user_frame(&finding->suspects.items[0]->python);
    if (lines.count == 1 || narrowed || window.narrowed_to_dump || first_leads)
        finding->where = lines.first;
    /* Any kernel may assert, so with no text the names only say which launch is the likeliest. */
    bool proved =
        context->output->assertion.text || finding->suspects.count == window.launches.count;
    finding->line_premises = ALL_LAUNCHES_KNOWN | ALL_LINES_KNOWN;
    finding->line_is_cause = proved && (lines.count == 1 || finding->suspects.count == 1) &&
                             premises_hold(context, finding, finding->line_premises);
    if (finding->line_is_cause)
        explain_settled(finding, context, &lines, narrowed, window.narrowed_to_dump);
    else
        explain_unsettled(finding, context, &lines);
    explain_replays(finding);
}
