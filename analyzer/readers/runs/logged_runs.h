/* The choice among the runs of a log. */
#pragma once

#include "analyzer/facts/facts.h"

/* 0 for NULL, or a name. */
size_t number_of_run(const char *wanted);

bool logs_have_run(const struct facts *facts, size_t number);

/* Says which lines were judged. `option` chooses another run, or is NULL if none does. */
void note_other_logged_runs(struct facts *facts, size_t number, const char *option);
