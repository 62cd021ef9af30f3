#include "analyzer/readers/log/log_processes.h"

struct process *log_process(struct log_processes *processes, int64_t rank)
{
    struct table_entry *entry =
        table_entry(&processes->scratch, &processes->by_rank, &rank, sizeof rank);
    if (!entry->value) {
        struct process *process = entry->value =
            facts_add_process(processes->facts, processes->source);
        process->rank = rank;
    }
    return entry->value;
}

void finish_log_processes(struct log_processes *processes)
{
    if (!processes->by_rank.count)
        log_process(processes, UNKNOWN);
    arena_release(&processes->scratch);
}
