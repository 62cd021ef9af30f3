/* The first line that shows each symptom, and what such a line names. */
#pragma once

#include "analyzer/base/pattern.h"
#include "analyzer/facts/facts.h"

/* Does nothing if an earlier line has shown the symptom. */
void keep_line_with(struct facts *facts, enum symptom symptom, struct span line);

/* Adds those of `from` that the facts lack. */
void copy_hints(struct facts *facts, const struct job_output *from);
