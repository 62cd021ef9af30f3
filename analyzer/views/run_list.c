#include "analyzer/views/run_list.h"

#include <inttypes.h>

#include "analyzer/views/describe.h"

const char *describe_run(struct arena *arena, const struct process *first)
{
    return first ? describe_command(arena, first) : "(left no trace)";
}

static void print_run(FILE *out, struct arena *arena, const struct listed_run *run, size_t number)
{
    struct text_builder what = {0};
    text_add(arena, &what, "", "%s", describe_run(arena, run->first));
    if (run->first && run->first->job)
        text_add(arena, &what, "  ", "job %s", run->first->job);
    if (run->first && run->first->attempt != UNKNOWN)
        text_add(arena, &what, "  ", "attempt %" PRId64, run->first->attempt);
    if (run->name)
        text_add(arena, &what, "  ", "run %s", run->name);
    fprintf(out, "%3zu  %-25s  %6zu  %-6s  %s\n", number, describe_time(arena, run->started),
            run->traces, run->failed ? "yes" : "-", text_printable(arena, what.text));
}

void print_run_list(FILE *out, struct arena *arena, const listed_runs *runs)
{
    fprintf(out, "%3s  %-25s  %6s  %-6s  %s\n", "RUN", "STARTED", "TRACES", "FAILED", "COMMAND");
    for (size_t i = 0; i < runs->count; i++)
        print_run(out, arena, &runs->items[i], i + 1);
}

void print_logged_runs(FILE *out, struct arena *arena, const struct logged_runs *log,
                       bool with_name)
{
    const size_t longest_ending = 120;
    if (with_name)
        fprintf(out, "%s:\n", text_printable(arena, log->source));
    fprintf(out, "%3s  %-17s  %-6s  %s\n", "RUN", "LINES", "FAILED", "ENDING");
    LIST_EACH (run, &log->latest)
        fprintf(out, "%3td  %-17s  %-6s  %s\n", run - log->latest.items + 1,
                arena_printf(arena, "%" PRId64 "-%" PRId64, run->first_line, run->last_line),
                run->failed ? "yes" : "-",
                run->ending ? text_printable(arena, shortened(arena, run->ending, longest_ending))
                            : "-");
    if (log->count > (int64_t)log->latest.count)
        fprintf(out, "and %" PRId64 " earlier ones, which cannot be chosen\n",
                log->count - (int64_t)log->latest.count);
}
