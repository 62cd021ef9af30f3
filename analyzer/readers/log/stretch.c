#include "analyzer/readers/log/stretch.h"

#include "analyzer/readers/log/failure_facts.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/hints.h"
#include "analyzer/readers/log/xid.h"

struct stretch *stretch_create(void)
{
    struct arena arena = {0};
    struct stretch *stretch = arena_alloc(&arena, sizeof *stretch);
    stretch->seen.arena = arena;
    stretch->failures.arena = stretch->endings.store.arena = stretch->timeouts.arena =
        &stretch->seen.arena;
    return stretch;
}

void stretch_destroy(struct stretch *stretch)
{
    struct arena arena = stretch->seen.arena;
    arena_release(&arena);
}

static void keep_line(struct kept_line *kept, struct line *line, struct progress progress)
{
    kept->number = line->number;
    kept->progress = progress;
    copy_text(kept->text, sizeof kept->text, line_text(line));
}

void keep_unknown_error(struct stretch *stretch, struct line *line)
{
    keep_line(&stretch->unknown_error, line, stretch->failures.progress);
}

void keep_finish(struct stretch *stretch, struct line *line)
{
    keep_line(&stretch->finish, line, stretch->failures.progress);
    line->unrepeatable = true;
}

static void copy_line(struct arena *arena, struct logged_line *to, const struct kept_line *kept,
                      struct progress progress)
{
    if (kept->number)
        *to = (struct logged_line){quote_of(arena, span_of(kept->text)), kept->number,
                                   went_on_since(kept->progress, progress)};
}

static void copy_texts(struct arena *arena, text_list *to, const text_list *from)
{
    LIST_EACH (text, from)
        *LIST_PUSH(arena, to) = arena_strdup(arena, *text);
}

static void copy_device_words(struct facts *facts, const struct job_output *seen)
{
    struct arena *arena = &facts->arena;
    struct job_output *output = &facts->output;
    copy_texts(arena, &output->assertions, &seen->assertions);
    copy_texts(arena, &output->asserting_functions, &seen->asserting_functions);
    LIST_EACH (dump, &seen->dumps) {
        struct core_dump *copy = LIST_PUSH(arena, &output->dumps);
        *copy = (struct core_dump){.exception = dump->exception, .rank = dump->rank};
        copy_texts(arena, &copy->frames, &dump->frames);
    }
    LIST_EACH (number, &seen->dump_file_numbers)
        *LIST_PUSH(arena, &output->dump_file_numbers) = *number;
}

static void copy_seen(struct facts *facts, const struct stretch *stretch, struct progress progress)
{
    const struct facts *seen = &stretch->seen;
    struct job_output *output = &facts->output;
    copy_hints(facts, &seen->output);
    copy_device_words(facts, &seen->output);
    LIST_EACH (host, &seen->hosts)
        copy_xids(facts, *host);
    copy_line(&facts->arena, &output->unknown_error, &stretch->unknown_error, progress);
    copy_line(&facts->arena, &output->finish, &stretch->finish, progress);
    output->serves |= tells_of_serving(stretch->finish.text);
    if (seen->output.world_size > output->world_size)
        output->world_size = seen->output.world_size;
    if (seen->output.last_raised_line)
        output->last_raised_line = seen->output.last_raised_line;
}

void add_stretch_facts(struct stretch *stretch, struct facts *facts, const char *source,
                       struct progress progress)
{
    copy_seen(facts, stretch, progress);
    struct log_processes processes = {.facts = facts, .source = source};
    give_nccl_reasons(&stretch->nccl, &stretch->failures);
    add_failure_facts(&stretch->failures, &processes, progress);
    add_timeout_facts(&stretch->timeouts, &processes, progress);
    finish_log_processes(&processes);
    finish_exceptions(&stretch->exceptions, facts);
    add_ending_facts(&stretch->endings.store, facts, source, progress);
}
