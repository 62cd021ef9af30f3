/* The frameworks' table, continued: the servers and kernel libraries that today's jobs run on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analyzer/base/pattern.h"

enum program_id {
#define PROGRAM(id, ...) PROGRAM_##id,
#include "analyzer/knowledge/programs.def"
    PROGRAM_COUNT
};

typedef uint32_t program_set;

#define PROGRAM_BIT(id) ((program_set)1 << (id))

enum program_flag {
    SERVES = 1 << 0,       /* its settings decide what the whole job asks of the GPU */
    ONLY_KERNELS = 1 << 1, /* whatever it raises is about the GPU */
    OWN_BUILD = 1 << 2,    /* its kernels are compiled apart from the framework's */
    NO_TORCH = 1 << 3,
};

enum {
    PROGRAM_NAMES = 6
};

struct program {
    const char *name;
    unsigned flags;
    const char *folders[PROGRAM_NAMES]; /* of its Python files, as "/vllm/" */
    const char *banners[PROGRAM_NAMES]; /* words that show a whole log to be its own */
    struct pattern marks;               /* in an error's message */
};

extern struct program programs[PROGRAM_COUNT];

/* Either may be NULL. */
program_set programs_of_file(const char *path);
program_set programs_of_message(const char *message);

/* Those of the set that have any of the flags. */
program_set programs_with(program_set set, unsigned flags);

/* The first in the table's order; NULL for the empty set. */
const struct program *first_program(program_set set);
