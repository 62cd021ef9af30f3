#include "analyzer/knowledge/programs.h"

#include <stdio.h>
#include <string.h>

#define ALL(...) __VA_ARGS__

struct program programs[PROGRAM_COUNT] = {
#define PROGRAM(id, name, flags, folders, banners, marks)                                          \
    {name, flags, {ALL folders}, {ALL banners}, PATTERN(marks)},
#include "analyzer/knowledge/programs.def"
};

program_set programs_of_file(const char *path)
{
    char plain[1024];
    snprintf(plain, sizeof plain, "/%s", path ?: "");
    for (char *backslash = plain; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    /* An environment or a project may be named after any of them. */
    const char *package = strstr(plain, "-packages/");
    program_set set = 0;
    for (enum program_id id = 0; id < PROGRAM_COUNT; id++)
        for (size_t i = 0; i < PROGRAM_NAMES && programs[id].folders[i]; i++)
            if (strstr(package ?: plain, programs[id].folders[i]))
                set |= PROGRAM_BIT(id);
    return set;
}

program_set programs_of_message(const char *message)
{
    program_set set = 0;
    for (enum program_id id = 0; message && id < PROGRAM_COUNT; id++)
        if (pattern_find(&programs[id].marks, message, NULL))
            set |= PROGRAM_BIT(id);
    return set;
}

program_set programs_with(program_set set, unsigned flags)
{
    for (enum program_id id = 0; id < PROGRAM_COUNT; id++)
        if (!(programs[id].flags & flags))
            set &= ~PROGRAM_BIT(id);
    return set;
}

const struct program *first_program(program_set set)
{
    return set ? &programs[__builtin_ctz(set)] : NULL;
}
