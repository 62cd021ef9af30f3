// The driver's error log, in the form that driver 580 gives it. An iterator is a count of lines.

#include "tests/sim/driver/state.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_BYTES = 256
};

static const char SHORTENED[] = "The buffer is too small, so the oldest messages are left out\n";

static struct line {
    _Atomic(const char *) call;
    atomic_int status, milliseconds; // of the day
} lines[100];
static atomic_uint line_count;

int logged(const char *call, int status)
{
    if (status) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        struct line *line = &lines[line_count++ % COUNT_OF(lines)];
        line->milliseconds = (int)(now.tv_sec % (24L * 3600) * 1000 + now.tv_nsec / 1000000);
        line->status = status;
        line->call = call;
    }
    return status;
}

static size_t print_line(char *text, unsigned number)
{
    const struct line *line = &lines[number % COUNT_OF(lines)];
    int time = line->milliseconds;
    return (size_t)snprintf(text, LINE_BYTES,
                            "[%02d:%02d:%02d.%03d][%d][CUDA][E] Returning %d from %s\n",
                            time / 3600000, time / 60000 % 60, time / 1000 % 60, time % 1000,
                            getpid(), line->status, line->call ?: "");
}

int cuLogsCurrent(unsigned *iterator, unsigned flags)
{
    TRY(INJECTED());
    if (!iterator)
        return CU_INVALID_VALUE;
    *iterator = line_count;
    return 0;
}

// Driver 580 may write past a buffer that is too small. Here that is the note, which is not
// counted.
int cuLogsDumpToMemory(unsigned *iterator, char *buffer, size_t *size, unsigned flags)
{
    TRY(INJECTED());
    if (!buffer || !size || !*size)
        return CU_INVALID_VALUE;
    unsigned last = line_count, wanted = last - (iterator ? *iterator : 0), fitting = 0;
    if (wanted > COUNT_OF(lines))
        wanted = COUNT_OF(lines);
    for (size_t used = 0; fitting < wanted; fitting++)
        if ((used += print_line((char[LINE_BYTES]){0}, last - 1 - fitting)) >= *size)
            break;
    char *end = stpcpy(buffer, fitting < wanted ? SHORTENED : "");
    for (unsigned next = last - fitting; next != last; next++)
        end += print_line(end, next);
    if (iterator)
        *iterator = last;
    *size = (size_t)(end - buffer);
    return 0;
}
