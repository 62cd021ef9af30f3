#include "analyzer/rules/where.h"

#include "analyzer/rules/memory_lines.h"

/* A library prints its own error, and the job then raises one that says less but has a line. */
static const struct python_frame *line_where_it_surfaced(const struct rule_context *context)
{
    const struct failure *failure = context->failure;
    /* PyTorch gives NCCL's own error a few lines below the exception. */
    LIST_EACH (other, &context->process->failures)
        if (other->python.count && (other->first_sequence > failure->first_sequence ||
                                    other->symptom == SYMPTOM_COLLECTIVE))
            return user_frame(&other->python);
    const struct python_exception *exception = &context->output->exception;
    return failure->severity == SEVERITY_ERROR && exception->line > failure->sequence
               ? user_frame(&exception->python)
               : NULL;
}

const struct python_frame *line_of_failure(const struct rule_context *context)
{
    const struct failure *failure = context->failure;
    const struct python_frame *own = user_frame(&failure->python);
    if (failure->severity < SEVERITY_ERROR || failure->went_on == ANSWER_YES)
        return own;
    if (!own)
        return line_where_it_surfaced(context);
    /* The traceback of an exception that a library caught and wrapped stops in that library. */
    const struct python_exception *wrapper = &context->output->exception;
    const struct python_frame *outer = user_frame(&wrapper->python);
    return !is_user_file(own->file) && wrapper->chained && wrapper->line > failure->sequence &&
                   outer && is_user_file(outer->file)
               ? outer
               : own;
}

static void keep_if_same(const struct python_frame **kept, const struct python_frame *other)
{
    if (!same_line(*kept, other))
        *kept = NULL;
}

/* One call of the user's may launch from several lines of a library, and then none is named. */
static void add_stack(struct verdict *verdict, const python_stack *stack)
{
    struct user_place found = user_place(stack), *place = &verdict->place;
    if (!same_line(found.line, verdict->where))
        return;
    if (!place->line)
        *place = found;
    keep_if_same(&place->library, found.library);
    keep_if_same(&place->compiled, found.compiled);
    keep_if_same(&place->generated, found.generated);
}

void complete_where(struct verdict *verdict, const struct facts *facts)
{
    if (!verdict->where)
        return;
    LIST_EACH (suspect, &verdict->suspects)
        add_stack(verdict, &(*suspect)->python);
    if (verdict->finding == FINDING_LEAK && verdict->memory_lines)
        LIST_EACH (holder, &verdict->memory_lines->holders)
            if (holder->line == verdict->where)
                verdict->place = (struct user_place){.line = verdict->where, .is_users = true};
    if (!verdict->place.line && verdict->failure)
        add_stack(verdict, &verdict->failure->python);
    if (!verdict->place.line && verdict->ending.stack)
        add_stack(verdict, verdict->ending.stack);
    if (!verdict->place.line && verdict->process)
        LIST_EACH (call, &verdict->process->in_flight)
            add_stack(verdict, &call->python);
    if (!verdict->place.line)
        add_stack(verdict, &facts->output.exception.python);
    if (!verdict->place.line)
        verdict->place.line = verdict->where;
    verdict->where_settled &= verdict->place.is_users;
}
