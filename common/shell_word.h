/* Writes a path into a command that the user is meant to paste. */
#pragma once

#include <stddef.h>

enum {
    SHELL_WORD_GROWTH = 4, /* bytes for each byte of the text, at most */
    SHELL_WORD_EXTRA = 24,
};

/*
 * `into` needs room for SHELL_WORD_GROWTH * length + SHELL_WORD_EXTRA bytes. The word is printable
 * whatever the text holds, and any POSIX shell reads it back as that text. A path that ends in a
 * newline must be a folder, and gets a slash after it.
 */
void shell_word(char *into, const char *text, size_t length);
