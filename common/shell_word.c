#include "common/shell_word.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/utf8.h"

static bool is_plain(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || (letter && strchr("/._-+,:@", letter));
}

static bool is_printable(const char *text, size_t length)
{
    for (size_t at = 0, step; at < length; at += step)
        if (!(step = utf8_character_length(text + at)) || utf8_is_control(text + at))
            return false;
    return true;
}

/* Not every shell has $'...', but each has printf. */
static void write_escaped(char *into, const char *text, size_t length)
{
    into = stpcpy(into, "\"$(printf '");
    for (size_t i = 0; i < length; i++)
        if (is_plain(text[i]) && (i || text[i] != '-'))
            *into++ = text[i];
        else
            into += sprintf(into, "\\%03o", (unsigned char)text[i]);
    stpcpy(into, text[length - 1] == '\n' ? "/')\"" : "')\""); /* $(...) drops a last newline */
}

void shell_word(char *into, const char *text, size_t length)
{
    if (!is_printable(text, length)) {
        write_escaped(into, text, length);
        return;
    }
    bool plain = length > 0;
    for (size_t i = 0; i < length; i++)
        plain &= is_plain(text[i]);
    into = stpcpy(into, plain ? "" : "'");
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\'')
            into = stpcpy(into, "'\\''");
        else
            *into++ = text[i];
    stpcpy(into, plain ? "" : "'");
}
