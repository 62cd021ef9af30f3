/* What launchers and loggers put before a message: ranks, times and severities. */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/line.h"

/* Sets the line's text, indent and rank. */
void strip_prefixes(struct line *line);

/* By the first word of severity before `at`. False if there is none. */
bool severity_before(const struct line *line, const char *at, enum severity *severity);

/* Does the same, and finds no keywords, for a text whose layout is known. */
void lay_out_line(struct line *line, char *text, size_t length, const struct layout *layout);
