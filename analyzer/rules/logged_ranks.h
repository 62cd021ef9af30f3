/* What a log alone shows of ranks, where no line says it outright. */
#pragma once

#include "analyzer/rules/endings/job_ending.h"
#include "analyzer/rules/verdict.h"

/* Before PyTorch 2.3 a traceback has no prefix, but the other lines may leave it only one rank. */
void find_rank_of_failure(struct verdict *verdict, const struct run *run);

/* Ranks that only timed out, or disagreed, had a peer that was alive and elsewhere. */
void blame_awaited_peer(struct verdict *verdict, const struct run *run,
                        const struct job_ending *ending);
