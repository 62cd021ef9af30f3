/* What was not seen is not ruled out. This is the one place where that lowers a claim. */
#pragma once

#include "analyzer/rules/context.h"
#include "analyzer/rules/verdict.h"

/* Whether all of these premises hold for the context, and for the finding's suspects if one is
 * given. */
bool premises_hold(const struct rule_context *context, const struct finding *finding,
                   unsigned premises);

/* Lowers the verdict by the gaps in what the finding rests on, and lists them. `finding` may be
 * NULL. */
void allow_for_gaps(struct verdict *verdict, struct rule_context *context,
                    const struct finding *finding);

/* The same for a run whose stderr was not kept, or was shared with other processes. */
void allow_for_stderr(struct verdict *verdict, const struct run *run);
