/*
 * The catalogue's RULE rows each weigh the context's failure, and its CHECK rows look for trouble
 * in a setup where nothing has failed. Each proposes what it finds, or says why its cause is ruled
 * out.
 */
#pragma once

#include "analyzer/rules/context.h"

#define RULE(function) void function(struct rule_context *context);
#define CHECK RULE
#include "analyzer/knowledge/catalogue/index.def"

/* For a log in which no call failed: only the kernel log can show a fault then. */
void check_kernel_fault(struct rule_context *context);
void check_unreported_fault(struct rule_context *context);
