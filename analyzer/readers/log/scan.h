/* Streams a text past the matcher, and cuts out only the lines that the reader wants. */
#pragma once

#include "analyzer/readers/log/input.h"
#include "analyzer/readers/log/reader.h"

/* Numbers the lines from `first_line`, and gives the place of the last. */
struct line_place scan_input(struct arena *scratch, struct input *input, struct reader *reader,
                             int64_t first_line);
