/* At the end of a log, turns the failures that were counted into processes and their failures. */
#pragma once

#include "analyzer/knowledge/frameworks.h"
#include "analyzer/readers/log/log_processes.h"
#include "analyzer/readers/log/logged_failures.h"

/* `progress` is the log's at the end of the run. */
void add_failure_facts(const struct logged_failures *failures, struct log_processes *processes,
                       struct progress progress);

/* The framework whose error is the most severe, or NULL. Several may share a log. */
const struct framework *failing_framework(const struct logged_failures *failures);
