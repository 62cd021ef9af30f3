/* Small string helpers. Those that test a text take NULL as "no". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "analyzer/support/arena.h"

typedef LIST(const char *) text_list;

bool text_equals(const char *text, const char *other);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_contains(const char *text, const char *part);

/* "41 MiB", "7.8 GiB". */
const char *text_of_bytes(struct arena *arena, int64_t bytes);

/* The readable form of a C++ symbol; any other name comes back as it is. */
const char *text_demangled(struct arena *arena, const char *symbol);

/* Valid UTF-8 with no control characters: for anything that came from a log, trace or process. */
const char *text_printable(struct arena *arena, const char *text);

/* One word of a command that is suggested, quoted for the shell. */
const char *text_shell_word(struct arena *arena, const char *text);

/* Prints "cudnnwatch: MESSAGE" on stderr, made printable. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
