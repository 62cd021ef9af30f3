#include "analyzer/readers/classify.h"

#include <stdlib.h>
#include <string.h>

#include "analyzer/base/table.h"
#include "analyzer/facts/host_state.h"
#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/knowledge/statuses.h"
#include "analyzer/knowledge/unknown_words.h"
#include "analyzer/readers/communicator_ranks.h"
#include "analyzer/readers/host/holders.h"
#include "common/python_files.h"

struct meaning {
    role_set roles;
    const struct framework *framework;
    enum symptom symptom;
    const char *node;
    enum memory_part part;
    program_set programs;
    bool runs_model, is_closure;
};

/* Ranks share their texts, so each pair of addresses is looked up in the tables only once. */
struct classifier {
    struct arena scratch, *facts_arena;
    program_set servers; /* that the logs are of */
    struct table calls, python_frames, allocating_frames, native_frames, native_stacks;
};

typedef struct meaning look_up(const char *first, const char *second);

static struct meaning look_up_call(const char *call, const char *status)
{
    return (struct meaning){roles_of_call(call, status), .symptom = symptom_of_status(status)};
}

static struct meaning look_up_python(const char *file, const char *function)
{
    return (struct meaning){roles_of_python_frame(file, function),
                            .programs = programs_of_file(file),
                            .framework = framework_of_file(file)};
}

static struct meaning look_up_allocating(const char *file, const char *function)
{
    return (struct meaning){.part = part_of_python_frame(file, function),
                            .is_closure = function_is_closure(function),
                            .runs_model = frame_calls_model(file, function) ||
                                          (function_runs_model(function) &&
                                           python_file_of(file).origin >= ORIGIN_PACKAGE)};
}

static struct meaning look_up_native(const char *module, const char *symbol)
{
    return (struct meaning){roles_of_native_frame(module, symbol),
                            .framework = framework_of_file(module)};
}

static const struct meaning *meaning_of(struct arena *scratch, struct table *known, look_up *find,
                                        const char *first, const char *second)
{
    const char *key[] = {first, second};
    struct table_entry *entry = table_entry(scratch, known, key, sizeof key);
    if (!entry->value) {
        struct meaning *meaning = entry->value = arena_alloc(scratch, sizeof *meaning);
        *meaning = find(first, second);
    }
    return entry->value;
}

/* Each of PyTorch's own nodes is a class with a method apply(), whose mangled name holds its own.
 */
static const char *autograd_node_in(struct arena *arena, const native_stack *stack)
{
    static const char prefix[] = "_ZN5torch8autograd9generated";
    LIST_EACH (frame, stack) {
        /* Further out is the node of an enclosing pass. */
        if (text_contains(frame->symbol, "6Engine17evaluate_function"))
            break;
        if (!text_starts_with(frame->symbol, prefix))
            continue;
        char *name;
        size_t length = strtoul(frame->symbol + strlen(prefix), &name, 10);
        if (length && length < strlen(name) && text_starts_with(name + length, "5applyE"))
            return arena_strndup(arena, name, length);
    }
    return NULL;
}

/* Ranks share whole native stacks too. */
static const struct meaning *meaning_of_stack(struct classifier *classifier,
                                              const native_stack *stack)
{
    struct arena *scratch = &classifier->scratch;
    struct table_entry *entry =
        table_entry(scratch, &classifier->native_stacks, &stack->items, sizeof(void *));
    if (entry->value)
        return entry->value;
    struct meaning *all = entry->value = arena_alloc(scratch, sizeof *all);
    all->node = autograd_node_in(classifier->facts_arena, stack);
    LIST_EACH (frame, stack) {
        const struct meaning *one = meaning_of(scratch, &classifier->native_frames, look_up_native,
                                               frame->module, frame->symbol);
        all->roles |= one->roles;
        all->framework = all->framework ? all->framework : one->framework;
    }
    return all;
}

static void add_meaning(struct failure *failure, const struct meaning *meaning)
{
    failure->roles |= meaning->roles;
    if (!failure->framework)
        failure->framework = meaning->framework;
}

static void classify_line(struct classifier *classifier, struct memory_line *line)
{
    line->part = line->backward ? PART_BACKWARD : PART_OTHER;
    bool called_back = false;
    LIST_EACH (frame, &line->python) {
        const struct meaning *meaning =
            meaning_of(&classifier->scratch, &classifier->allocating_frames, look_up_allocating,
                       frame->file, frame->function);
        called_back |= meaning->runs_model || meaning->is_closure;
        if (meaning->part > line->part && !(called_back && meaning->part == PART_OPTIMIZER))
            line->part = meaning->part;
        if (meaning->runs_model)
            line->model_frames = (size_t)(frame - line->python.items) + 1;
    }
}

static void classify_memory(struct classifier *classifier, const struct memory_table *table)
{
    LIST_EACH (line, &table->lines)
        classify_line(classifier, line);
}

/* A library further out on the stack only called the one that failed. A server answers for all. */
static program_set programs_of_failure(struct classifier *classifier, const struct failure *failure)
{
    const ptrdiff_t inner_frames = 4;
    program_set set = classifier->servers | programs_of_message(failure->quote);
    LIST_EACH (frame, &failure->python) {
        program_set own = meaning_of(&classifier->scratch, &classifier->python_frames,
                                     look_up_python, frame->file, frame->function)
                              ->programs;
        set |= frame - failure->python.items < inner_frames ? own : programs_with(own, SERVES);
    }
    return set;
}

/* A trace has its own account of memory, and no message, so only a program's rows can add to it. */
static void find_remedies(struct classifier *classifier, struct failure *failure)
{
    failure->programs = programs_of_failure(classifier, failure);
    if (!failure->quote && !failure->programs)
        return;
    const char *message =
        failure->reason && failure->quote
            ? arena_printf(classifier->facts_arena, "%s %s", failure->quote, failure->reason)
            : failure->quote;
    struct found_remedy *remedies =
        arena_alloc(classifier->facts_arena, CAUSE_COUNT * sizeof *remedies);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        remedies[cause] = find_remedy(cause, failure->programs, failure->roles, message);
    failure->remedies = remedies;
}

static void classify_failure(struct classifier *classifier, struct failure *failure)
{
    struct arena *scratch = &classifier->scratch;
    const struct meaning *call =
        meaning_of(scratch, &classifier->calls, look_up_call, failure->call, failure->status);
    if (failure->severity == SEVERITY_TRACED)
        failure->symptom = call->symptom;
    if (symptom_has(failure->symptom, IS_OF_NCCL))
        failure->nccl_trouble = nccl_trouble_in(failure->reason ?: failure->quote);
    failure->pending_symptom =
        failure->pending ? symptom_of_status(failure->pending) : SYMPTOM_HARMLESS;
    LIST_EACH (inner, &failure->inner)
        inner->symptom =
            meaning_of(scratch, &classifier->calls, look_up_call, inner->call, inner->status)
                ->symptom;

    const struct meaning *native = meaning_of_stack(classifier, &failure->backtrace);
    failure->node = native->node;
    failure->roles = call->roles | roles_of_message(failure->quote);
    if (failure->quote && names_gpu(span_of(failure->quote)))
        failure->roles |= ROLE_BIT(ROLE_NAMES_GPU);
    add_meaning(failure, native);
    LIST_EACH (frame, &failure->python)
        add_meaning(failure, meaning_of(scratch, &classifier->python_frames, look_up_python,
                                        frame->file, frame->function));
    find_remedies(classifier, failure);
    if (!failure->memory_table)
        return;
    classify_memory(classifier, failure->memory_table);
    struct memory_line request = {.python = failure->python};
    classify_line(classifier, &request);
    failure->part = request.part;
}

static bool is_in_package(const char *path)
{
    return text_contains(path, "-packages/");
}

/* JAX and CuPy load no library that names them, but their files make the calls to CUDA. */
static const struct framework *allocating_framework(struct classifier *classifier,
                                                    const struct process *process)
{
    LIST_EACH (table, &process->memory_tables)
        LIST_EACH (line, &table->lines) {
            const struct python_frame *frame = line->python.count ? line->python.items : NULL;
            const struct meaning *meaning =
                frame ? meaning_of(&classifier->scratch, &classifier->python_frames, look_up_python,
                                   frame->file, frame->function)
                      : NULL;
            if (meaning && meaning->framework)
                return meaning->framework;
        }
    return NULL;
}

static void classify_process(struct classifier *classifier, struct process *process)
{
    process->has_host_pid = is_initial_pid_namespace(process->pid_namespace);
    process->program = process->command.count ? process->command.items[0] : NULL;
    for (size_t i = 1; i < process->command.count; i++) {
        const char *word = process->command.items[i];
        if (text_ends_with(word, ".py") || text_equals(process->command.items[i - 1], "-m") ||
            text_equals(process->command.items[i - 1], "-c")) {
            process->program = word;
            break;
        }
    }
    LIST_EACH (failure, &process->failures)
        classify_failure(classifier, failure);
    LIST_EACH (table, &process->memory_tables)
        classify_memory(classifier, table);
    LIST_EACH (library, &process->libraries) {
        library->type = library_kind_named(library->kind);
        library->stub = text_contains(library->path, "/stubs/");
        library->of_system =
            text_starts_with(library->path, "/usr/") && !is_in_package(library->path);
        /* Every CUDA 11 has the soname 11.0, and later ones have the major version alone. */
        library->major_only =
            library->version &&
            (!strchr(library->version, '.') ||
             (text_equals(library->version, "11.0") && text_ends_with(library->path, ".so.11.0")));
        if (!process->framework)
            process->framework = meaning_of(&classifier->scratch, &classifier->native_frames,
                                            look_up_native, library->path, NULL)
                                     ->framework;
    }
    if (!process->framework)
        process->framework = allocating_framework(classifier, process);
}

static void classify_host(struct host *host)
{
    host->nvml_mismatched = text_contains(host->nvml_error, "MISMATCH");
    LIST_EACH (xid, &host->xids)
        xid->meaning = xid_meaning(xid->number, xid->text);
    LIST_EACH (code, &host->device_code) {
        const char *name = file_name(code->path);
        code->in_package = is_in_package(code->path);
        code->always_used = !name || is_framework_kernel_library(name);
        code->of_nvidia = library_file_has(name, LIBRARY_IS_NVIDIAS);
    }
}

/* The first text that the table knows stands for them all. */
static struct assertion classify_assertions(const text_list *texts)
{
    struct assertion found = {0};
    LIST_EACH (text, texts) {
        const struct assertion_kind *kind = assertion_of_text(*text);
        if (kind && found.kind)
            found.contested |= kind->index != found.kind->index;
        else if (kind || !found.text)
            found = (struct assertion){.text = *text,
                                       .kind = kind,
                                       .limit = assertion_limit(*text),
                                       .of_index =
                                           kind ? kind->index : assertion_reads_as_index(*text)};
    }
    return found;
}

/* PyTorch's dispatcher stands between a compiled operator and the file that it belongs to. */
static const char *file_that_raised(const python_stack *stack)
{
    LIST_EACH (frame, stack)
        if (!text_ends_with(frame->file, "torch/_ops.py"))
            return frame->file;
    return NULL;
}

static void classify_output(struct job_output *output)
{
    const char *missing = output->line_with[SYMPTOM_LIBRARY_MISSING];
    output->assertion = classify_assertions(&output->assertions);
    output->missing_dependency =
        text_contains(missing, "64_8.dll") || text_contains(missing, "zlibwapi");
    output->search_found_nothing = text_contains(output->line_with[SYMPTOM_NO_ENGINE], "FIND was");
    output->unknown_error_reads_like =
        output->unknown_error.quote ? unknown_error_reads_like(output->unknown_error.quote, NULL)
                                    : SYMPTOM_HARMLESS;
    LIST_EACH (ending, &output->endings) {
        if (ending->kind == LOGGED_PEER_LOST)
            ending->wait = peer_wait_in(ending->quote);
        ending->at_teardown =
            follows_finish(output, ending->line) && text_starts_with(ending->quote, "nccl");
        bool is_message = ending->kind == LOGGED_EXCEPTION || ending->kind == LOGGED_ABORT_MESSAGE;
        ending->reads_like =
            is_message && ending->error == HOST_ERROR_OTHER
                ? unknown_error_reads_like(ending->quote, file_that_raised(&ending->python))
                : SYMPTOM_HARMLESS;
    }
    output->forked_with_cuda = text_contains(output->line_with[SYMPTOM_FORKED], "CUDA");
}

void facts_classify(struct facts *facts)
{
    struct classifier classifier = {.facts_arena = &facts->arena,
                                    .servers = facts->output.programs};
    LIST_EACH (process, &facts->processes)
        classify_process(&classifier, *process);
    if (facts->live)
        LIST_EACH (sampled, &facts->live->processes)
            if (!(*sampled)->process->traced)
                classify_process(&classifier, (*sampled)->process);
    if (facts->resting)
        LIST_EACH (sampled, &facts->resting->processes)
            if (!(*sampled)->process->traced)
                classify_process(&classifier, (*sampled)->process);
    LIST_EACH (host, &facts->hosts)
        classify_host(*host);
    LIST_EACH (state, &facts->host_states)
        LIST_EACH (signal, &(*state)->signals)
            signal->from_timeout = text_equals(signal->sender_name, "timeout");
    classify_output(&facts->output);
    communicators_complete(&classifier.scratch, facts);
    arena_release(&classifier.scratch);
}
