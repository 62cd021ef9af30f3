#include "analyzer/readers/trace/failures.h"

#include "analyzer/readers/trace/driver_log.h"

static enum context_state context_named(const char *name)
{
    return text_equals(name, "alive")  ? CONTEXT_ALIVE
           : text_equals(name, "dead") ? CONTEXT_DEAD
           : text_equals(name, "none") ? CONTEXT_NONE
                                       : CONTEXT_UNKNOWN;
}

/* A number that this version has no name for is still a failure. */
static const char *status_of(struct trace_reader *reader, const struct token *object)
{
    const char *name = member_text(reader, object, "status");
    int64_t code = member_signed(object, "code");
    if (name || !object)
        return name;
    return code == UNKNOWN ? "unknown status"
                           : arena_printf(&reader->facts->arena, "status %lld", (long long)code);
}

/* The fields that `failure` and `repeat` have in common. */
static void read_occurrence(struct reading *reading, const struct token *record,
                            struct failure *failure)
{
    struct trace_reader *reader = reading->reader;
    struct arena *arena = &reader->facts->arena;
    failure->tid = member_amount(record, "tid");
    failure->thread = member_text(reader, record, "thread");
    failure->call = member_text(reader, record, "call");
    failure->status = status_of(reader, record);
    failure->code = member_signed(record, "code");
    failure->missing = member_flag(record, "missing");
    failure->call_succeeded = member_flag(record, "call_succeeded");
    failure->merged |= member_flag(record, "merged");
    failure->echo_of = member_amount(record, "echo_of");
    failure->work = member_amount(record, "work");
    failure->device = member_amount(record, "device");
    failure->requested_device = member_signed(record, "requested_device");
    failure->requested_bytes = member_amount(record, "requested_bytes");
    failure->host_memory = member_flag(record, "host_memory");
    failure->shapes = member_shapes(reader, record);
    failure->kernel = member_text(reader, record, "kernel");
    failure->kernel_module = member_text(reader, record, "kernel_module");
    failure->reason = member_text(reader, record, "reason");
    failure->context = context_named(member_text(reader, record, "context"));
    failure->pending = status_of(reader, token_member(record, "pending", TOKEN_OBJECT));
    failure->memory = member_memory(record);

    const struct token *allocations = token_member(record, "allocations", TOKEN_OBJECT);
    failure->live_bytes = member_amount(allocations, "live_bytes");
    failure->peak_bytes = member_amount(allocations, "peak_bytes");

    failure->arguments.count = failure->inner.count = 0;
    const struct token *arguments = token_member(record, "arguments", TOKEN_OBJECT);
    TOKEN_EACH (argument, arguments)
        if (argument->type == TOKEN_NUMBER)
            *LIST_PUSH(arena, &failure->arguments) = (struct named_number){
                shared_text(reader, argument->key, argument->key_length), token_integer(argument)};
    const struct token *inner = token_member(record, "inner", TOKEN_ARRAY);
    TOKEN_EACH (item, inner)
        if (member_text(reader, item, "call"))
            *LIST_PUSH(arena, &failure->inner) =
                (struct inner_failure){.call = member_text(reader, item, "call"),
                                       .status = status_of(reader, item),
                                       .count = member_count(item),
                                       .requested_bytes = member_amount(item, "requested_bytes")};

    if (token_member(record, "python", TOKEN_ARRAY))
        failure->python_from_waiter = member_amount(record, "python_tid") != UNKNOWN;
    member_python(reader, record, &failure->python);
    member_backtrace(reader, record, &failure->backtrace);

    int64_t capability = member_capability(record, "compute_capability");
    struct device *device = capability == UNKNOWN ? NULL : reading_device(reading, record);
    if (device)
        device->compute_capability = capability;
}

void failures_add(struct reading *reading, const struct token *record)
{
    if (!reading_has_room(reading, reading->trace.process->failures.count))
        return;
    struct failure *failure = facts_add_failure(reading->reader->facts, reading->trace.process);
    int64_t id = member_amount(record, "id"), sequence = member_amount(record, "sequence");
    if (id != UNKNOWN)
        failure->id = id;
    if (sequence != UNKNOWN)
        failure->first_sequence = failure->sequence = sequence;
    failure->first_time = failure->time = member_time(record, "time");
    const struct token *window = token_member(record, "unsynchronised", TOKEN_OBJECT);
    failure->launches_overflowed = member_flag(window, "overflowed");
    *LIST_PUSH(&reading->scratch, &reading->missing_launches) = member_amount(window, "count");
    read_occurrence(reading, record, failure);
    driver_log_read(&reading->reader->facts->arena, failure,
                    member_text(reading->reader, record, "driver_log"));
}

static struct failure *failure_with_id(struct reading *reading, int64_t id)
{
    struct process *process = reading->trace.process;
    for (size_t i = process->failures.count; i-- > 0;)
        if (process->failures.items[i].id == id)
            return &process->failures.items[i];
    return NULL;
}

void failures_add_repeat(struct reading *reading, const struct token *record)
{
    int64_t id = member_amount(record, "id"), sequence = member_amount(record, "sequence");
    bool described = token_member(record, "call", TOKEN_STRING);
    if (!failure_with_id(reading, id) && described)
        failures_add(reading, record); /* its first occurrence was in a line that is lost */
    struct failure *failure = failure_with_id(reading, id);
    if (!failure)
        return;
    failure->count = member_count(record);
    if (member_time(record, "time") >= 0)
        failure->time = member_time(record, "time");
    if (sequence != UNKNOWN)
        failure->sequence = sequence;
    if (failure->merged) /* the first occurrence's line would be the wrong one to blame */
        failure->python = (python_stack){0};
    if (described)
        read_occurrence(reading, record, failure);
}

void failures_add_launch(struct reading *reading, const struct token *record)
{
    struct failure *failure = failure_with_id(reading, member_amount(record, "failure"));
    if (!failure)
        return;
    int64_t count = launches_add(reading->reader, &reading->replay, failure, record);
    int64_t *missing =
        &reading->missing_launches.items[failure - reading->trace.process->failures.items];
    *missing -= *missing > 0 ? count : 0;
}

void failures_add_captured(struct reading *reading, const struct token *record)
{
    struct failure *failure = failure_with_id(reading, member_amount(record, "failure"));
    if (failure)
        launches_add_captured(reading->reader, &reading->replay, failure, record);
}

void failures_add_progress(struct reading *reading, const struct token *record)
{
    if (reading_has_room(reading, reading->progress.count))
        *LIST_PUSH(&reading->scratch, &reading->progress) =
            (struct progress){member_amount(record, "device"), member_amount(record, "after")};
}

void failures_add_routine(struct reading *reading, const struct token *record)
{
    struct process *process = reading->trace.process;
    struct routine_status read = {.call = member_text(reading->reader, record, "call"),
                                  .status = status_of(reading->reader, record),
                                  .count = member_count(record),
                                  .inner = member_flag(record, "inner")};
    LIST_EACH (known, &process->routine) {
        if (known->call == read.call && known->inner == read.inner &&
            text_equals(known->status, read.status)) {
            *known = read;
            return;
        }
    }
    if (read.call && reading_has_room(reading, process->routine.count))
        *LIST_PUSH(&reading->reader->facts->arena, &process->routine) = read;
}

static bool went_on(const struct reading *reading, const struct failure *failure)
{
    LIST_EACH (progress, &reading->progress)
        if (progress->after >= failure->sequence &&
            (progress->device == failure->device || progress->device == UNKNOWN ||
             failure->device == UNKNOWN))
            return true;
    return false;
}

/* A full disk, or a kill just after the failure, leaves fewer launches than it announced. */
static void note_missing_launches(struct reading *reading)
{
    for (size_t i = 0; i < reading->missing_launches.count; i++)
        reading->trace.process->failures.items[i].launches_overflowed |=
            reading->missing_launches.items[i] > 0;
}

void failures_end(struct reading *reading, bool whole)
{
    note_missing_launches(reading);
    LIST_EACH (failure, &reading->trace.process->failures)
        failure->went_on = went_on(reading, failure) ? ANSWER_YES
                           : whole                   ? ANSWER_NO
                                                     : ANSWER_UNKNOWN;
}
