/* What ties common words, such as "out of memory", to the GPU. */
#pragma once

#include "analyzer/base/pattern.h"
#include "analyzer/knowledge/phrases.h"

/* Where a phrase was found. */
struct phrase_place {
    struct span line;
    const char *message; /* the line after its launcher's prefixes */
    struct span words;
    bool in_exception;
    struct span raised_in; /* the innermost file of the traceback that the line ends, if any */
};

bool phrase_needs_met(const struct phrase *phrase, const struct phrase_place *place);

/* Whether a Python file is of a package that does nothing without a GPU. */
bool is_gpu_code(struct span path);

/* Whether the text names CUDA or the GPU, other than in the name of a user's file or function. */
bool names_gpu(struct span text);
