#include "analyzer/rules/coverage.h"

#include "analyzer/facts/user_code.h"
#include "analyzer/rules/launch_window.h"
#include "analyzer/rules/memory.h"

static message_list file_names(struct arena *arena, const text_list *paths)
{
    message_list names = {0};
    LIST_EACH (path, paths)
        add_message(arena, &names, SAY(arena, FILE_NAME, *path));
    return names;
}

static void find_launch_gaps(const struct rule_context *context, message_list *gaps)
{
    struct arena *arena = context->arena;
    const struct coverage *coverage = &context->process->coverage;
    struct launch_window window = open_launch_window(context);
    if (window.overflowed)
        add_message(arena, gaps, SAY(arena, LAUNCHES_LOST));
    LIST_EACH (launch, &window.launches) {
        if (launch->graph)
            add_message(arena, gaps, SAY(arena, KERNELS_IN_GRAPH));
        else if (!launch->kernel)
            add_message(arena, gaps, SAY(arena, KERNELS_UNNAMED));
    }
    if (window.dumped_kernel && !window.narrowed_to_dump && context->process->traced)
        add_message(arena, gaps, SAY(arena, DUMPED_KERNEL_UNSEEN, window.dumped_kernel));
    if (coverage->launches_unseen)
        add_message(arena, gaps,
                    SAY(arena, LAUNCHES_UNSEEN, file_names(arena, &coverage->unseen_code)));
}

static void find_line_gaps(const struct rule_context *context, const struct finding *finding,
                           message_list *gaps)
{
    struct arena *arena = context->arena;
    bool in_python =
        context->process->python_version || (context->failure && context->failure->python.count);
    if (context->process->coverage.python_unknown)
        add_message(arena, gaps, SAY(arena, PYTHON_UNKNOWN, context->process->python_version));
    else if (finding && in_python)
        LIST_EACH (suspect, &finding->suspects)
            if (!user_frame(&(*suspect)->python))
                add_message(arena, gaps, SAY(arena, LAUNCH_WITHOUT_LINE));
}

static void find_memory_gaps(const struct rule_context *context, message_list *gaps)
{
    struct arena *arena = context->arena;
    const struct memory_picture *memory = context->memory;
    if (context->process->coverage.memory_uncounted && !memory->own_confirmed)
        add_message(arena, gaps, SAY(arena, MEMORY_UNCOUNTED));
    if (memory->pool_unknown && !memory->own_confirmed)
        add_message(arena, gaps, SAY(arena, POOL_UNCOUNTED));
    if (memory->managed)
        add_message(arena, gaps, SAY(arena, MANAGED_UNCOUNTED));
    if (memory->self_guessed)
        add_message(arena, gaps, SAY(arena, SELF_GUESSED));
    if (memory->contradicted)
        add_message(arena, gaps,
                    SAY(arena, FIGURE_TOO_OLD,
                        context->failure->memory.age_ms == UNKNOWN
                            ? UNKNOWN
                            : (double)context->failure->memory.age_ms / 1000));
}

/* Why any of the premises may not hold; empty if they all do. */
static message_list gaps_in(const struct rule_context *context, const struct finding *finding,
                            unsigned premises)
{
    message_list gaps = {0};
    if (premises & ALL_LAUNCHES_KNOWN)
        find_launch_gaps(context, &gaps);
    if (premises & ALL_LINES_KNOWN)
        find_line_gaps(context, finding, &gaps);
    if (premises & ALL_MEMORY_KNOWN)
        find_memory_gaps(context, &gaps);
    if (premises & KERNEL_LOG_KNOWN && !context->host->kernel_log_read)
        add_message(context->arena, &gaps, SAY(context->arena, KERNEL_LOG_UNREAD));
    return gaps;
}

bool premises_hold(const struct rule_context *context, const struct finding *finding,
                   unsigned premises)
{
    return !gaps_in(context, finding, premises).count;
}

static bool list_gaps(struct rule_context *context, const struct finding *finding,
                      unsigned premises)
{
    message_list gaps = gaps_in(context, finding, premises);
    add_messages(context->arena, &context->unchecked, &gaps);
    return gaps.count > 0;
}

static void list_unseen_libraries(struct rule_context *context)
{
    /* A job that could not start made no calls to miss. */
    if (symptom_is_at_start(context->root.symptom) || context->root.symptom == SYMPTOM_BAD_ORDINAL)
        return;
    const struct library *cublas = process_library(context->process, LIBRARY_CUBLAS);
    message_list unseen = {0};
    LIST_EACH (library, &context->process->libraries) {
        bool called_by_cublas =
            library->type == LIBRARY_CUBLASLT && cublas && cublas->seen == ANSWER_YES;
        if (library->seen == ANSWER_NO && !called_by_cublas)
            *LIST_PUSH(context->arena, &unseen) = SAY(context->arena, FILE_NAME, library->path);
    }
    if (unseen.count)
        leave_unchecked(context, LIBRARIES_UNSEEN, unseen);
}

static void list_blind_spots(struct rule_context *context)
{
    const struct process *process = context->process;
    list_unseen_libraries(context);
    if (process->driver_layer == ANSWER_NO)
        leave_unchecked(context, DRIVER_LAYER_OFF);
    if (process->runtime_layer == ANSWER_NO)
        leave_unchecked(context, RUNTIME_LAYER_OFF);
    if (process->library_layer == ANSWER_NO)
        leave_unchecked(context, LIBRARY_LAYER_OFF);
    if (process->python_layer == ANSWER_NO)
        leave_unchecked(context, PYTHON_LAYER_OFF);
    else if (context->failure)
        list_gaps(context, NULL, ALL_LINES_KNOWN);
}

void allow_for_gaps(struct verdict *verdict, struct rule_context *context,
                    const struct finding *finding)
{
    if (finding) {
        /* Without the launches the cause itself is in doubt; without the memory, only its kind. */
        if (list_gaps(context, finding, finding->premises & ~ALL_MEMORY_KNOWN))
            limit_confidence(verdict, CONFIDENCE_POSSIBLE);
        if (list_gaps(context, finding, finding->premises & ALL_MEMORY_KNOWN))
            limit_confidence(verdict, CONFIDENCE_LIKELY);
        if (list_gaps(context, finding, finding->line_premises))
            verdict->where_settled = false;
    }
    if (context->process->traced)
        list_blind_spots(context);
    add_messages(context->arena, &verdict->unchecked, &context->unchecked);
    LIST_EACH (text, &context->host->unchecked)
        add_message(context->arena, &verdict->unchecked, SAY(context->arena, VERBATIM, *text));
}

static bool has_stderr_copy(const struct facts *facts, enum stderr_copy kind)
{
    LIST_EACH (command, &facts->commands)
        if (command->stderr_copy == kind && !command_exited_with_0(command))
            return true;
    return false;
}

void allow_for_stderr(struct verdict *verdict, const struct run *run)
{
    const struct job_output *output = &run->facts->output;
    if (has_stderr_copy(run->facts, STDERR_NOT_KEPT) && !output->lines)
        add_message(run->arena, &verdict->unchecked, SAY(run->arena, STDERR_NOT_KEPT));
    if (!has_stderr_copy(run->facts, STDERR_SHARED))
        return;
    /* A line in a shared file may be another job's, so it proves nothing that a trace does not. */
    bool traced = verdict->failure && verdict->failure->severity == SEVERITY_TRACED;
    bool rests_on_log = traced ? output->assertion.text || output->dumps.count
                               : verdict->cause != CAUSE_NONE || output->exception.quote;
    if (!rests_on_log || verdict->stalled)
        return;
    add_message(run->arena, &verdict->unchecked, SAY(run->arena, STDERR_SHARED));
    limit_confidence(verdict, traced ? CONFIDENCE_LIKELY : CONFIDENCE_POSSIBLE);
}
