/* Puts a program's own setting or cure in the place of general advice. */
#pragma once

#include "analyzer/rules/context.h"

/* The failure's row for that cause, or NULL. */
const struct remedy *remedy_for(const struct rule_context *context, enum cause cause);

/* After every cause has had its say. */
void apply_remedies(struct rule_context *context);
