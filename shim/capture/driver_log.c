#include "shim/capture/driver_log.h"

#include <sys/mman.h>

enum {
    LONGEST_LOG = 25600, /* by cuda.h */
    /* Driver 580 writes some tens of bytes past a buffer that is too small for its log. */
    MAPPED_BYTES = LONGEST_LOG + 4096,
};

static _Atomic int64_t position; /* the driver's iterator plus one; 0 for the log's start */

static void copy_last_lines(char *text, size_t size, const char *log, size_t length)
{
    const char *start = log, *end = log + length;
    if (length >= size) {
        const char *line_end = memchr(end - size, '\n', size);
        start = line_end ? line_end + 1 : end;
    }
    *(char *)mempcpy(text, start, (size_t)(end - start)) = '\0';
}

void driver_log_read(const struct driver *driver, char *text, size_t size)
{
    text[0] = '\0';
    char *log =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (log == MAP_FAILED)
        return;
    int64_t from = LOAD(position);
    unsigned iterator = (unsigned)(from - 1);
    if (driver->dump_log(from ? &iterator : NULL, log, &(size_t){LONGEST_LOG}, 0) == 0)
        copy_last_lines(text, size, log, strnlen(log, MAPPED_BYTES));
    munmap(log, MAPPED_BYTES);
}

void driver_log_skip(const struct driver *driver)
{
    unsigned iterator;
    if (driver->end_of_log(&iterator, 0) == 0)
        STORE(position, (int64_t)iterator + 1);
}

void driver_log_reset(void)
{
    STORE(position, 0);
}
