/* Versions and settings, as collect_env, nvcc, nvidia-smi and the frameworks state them. */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/line.h"

/* All zeros is the start. */
struct environment_parser {
    int64_t settings_read;
    int64_t driver_line; /* nvidia-smi -q gives the driver's CUDA on the next one */
};

void add_environment_keywords(struct matcher *matcher);
void read_environment(struct environment_parser *parser, struct facts *facts,
                      const struct line *line);
