/* Completes the verdict's line with what it led to, in a library or in compiled code. */
#pragma once

#include "analyzer/rules/context.h"
#include "analyzer/rules/verdict.h"

/* The user's line in the failure's own stack or, in a log, in one that passes it on; or NULL. */
const struct python_frame *line_of_failure(const struct rule_context *context);

/* Also unsettles a line that is not the user's. */
void complete_where(struct verdict *verdict, const struct facts *facts);
