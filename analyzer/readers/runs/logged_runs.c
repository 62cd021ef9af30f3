#include "analyzer/readers/runs/logged_runs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

size_t number_of_run(const char *wanted)
{
    return wanted && !wanted[strspn(wanted, "0123456789")] ? strtoul(wanted, NULL, 10) : 0;
}

bool logs_have_run(const struct facts *facts, size_t number)
{
    LIST_EACH (log, &facts->output.logs)
        if (number && number <= log->latest.count)
            return true;
    return false;
}

void note_other_logged_runs(struct facts *facts, size_t number, const char *option)
{
    struct arena *arena = &facts->arena;
    LIST_EACH (log, &facts->output.logs) {
        if (log->count < 2)
            continue;
        size_t index = (number < log->latest.count ? number : log->latest.count) - 1;
        const struct logged_run *run = &log->latest.items[index];
        int64_t failed = log->failed - run->failed;
        struct text_builder note = {0};
        text_add(arena, &note, "",
                 "%s holds %" PRId64 " runs, and this is %s, in lines %" PRId64 "-%" PRId64,
                 log->source, log->count,
                 index ? arena_printf(arena, "run %zu", index + 1) : "the last", run->first_line,
                 run->last_line);
        if (failed)
            text_add(arena, &note, " ", "(%" PRId64 " other%s ended on a GPU failure)", failed,
                     failed == 1 ? "" : "s");
        if (option)
            text_add(arena, &note, ": ", "`report --list` shows them, and %s N chooses one",
                     option);
        *LIST_PUSH(arena, &facts->notes) = note.text;
    }
}
