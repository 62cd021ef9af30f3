/* Which server a log is of, and how many ranks its job has. */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/line.h"

/* KEYWORD_PROGRAM and KEYWORD_WORLD. */
void add_program_keywords(struct matcher *matcher);

void read_program(struct job_output *output, const struct line *line);

/* Keeps the largest, since a process group's size is often worded alike. */
void read_world_size(struct job_output *output, const struct line *line);
