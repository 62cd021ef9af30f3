#pragma once

#include "analyzer/rules/outcomes/process_outcome.h"

/* Fills the outcome of a job, or of one rank, that only a log tells of. */
void find_logged_outcome(const struct run *run, struct process_outcome *outcome);

/* Ranks that leave at different times break each other's connections, in no call of the job's. */
bool came_at_teardown(const struct job_output *output, const struct failure *failure);
