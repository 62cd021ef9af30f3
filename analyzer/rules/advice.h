/* Advice that several causes share. */
#pragma once

#include "analyzer/rules/context.h"

/* Both name the framework, and say how its builds are had. */
void advise_newer_build(struct finding *finding, const struct rule_context *context, int64_t cuda);
void advise_older_build(struct finding *finding, const struct rule_context *context, int64_t cuda);

/* Warns off reinstalling the system's CUDA where that would not help. */
void advise_against_toolkit(struct finding *finding, const struct rule_context *context);

/* Whether the job was told something that points away from the cause, or nowhere. */
bool status_hides_cause(const struct rule_context *context);
