#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The bytes in the character that starts a NUL-terminated text, or 0 if it is not valid UTF-8. */
static inline size_t utf8_character_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return 0;
    /* The second byte's range shuts out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < low || at[1] > high)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* Whether the valid character that starts the text would steer a terminal, or reorder a line. */
static inline bool utf8_is_control(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    bool c1 = at[0] == 0xc2 && at[1] < 0xa0;
    bool reorders = at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                                      (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return at[0] < 0x20 || at[0] == 0x7f || c1 || reorders;
}
