/*
 * The readings that can block for good, because they take the process's memory lock or open its
 * files. Each runs on a thread that is abandoned if it overstays; that process is then read no
 * further. What could not be read, and what would allow it, goes into its `unchecked`.
 */
#pragma once

#include "analyzer/attach/job.h"

/* The command, the rank, the mapped libraries and the interpreter. Later calls do nothing. */
void inspect_process(struct job *job, struct job_process *process);

/* These fill in the process's threads. */
void inspect_python_stacks(struct job *job, struct job_process *process);
void inspect_native_stacks(struct job *job, struct job_process *process);
void inspect_sleep_times(struct job *job, struct job_process *process);

/* Why one of its files may call the driver past the shim; NULL if none can. */
const char *inspect_driver_imports(struct job *job, struct job_process *process);

/* Gives symbols to the native frames of every process. */
void inspect_symbols(struct job *job);

void inspect_release(struct job *job);
