/* An error's words can also stand in a setting, a test's name or a commit's title. */
#pragma once

#include "analyzer/readers/log/line.h"

/* Whether the words that start there only speak of an error. */
bool is_only_mentioned(const struct line *line, const char *at);
