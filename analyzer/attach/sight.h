/* Whether a process may be using the GPU where the shim does not see it. */
#pragma once

#include "analyzer/attach/job.h"

/* Why it may be, as "it runs without the shim"; NULL if all its GPU work would be seen. */
const char *out_of_sight(struct job *job, struct job_process *process);
