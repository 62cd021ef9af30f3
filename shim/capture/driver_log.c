#include "shim/capture/driver_log.h"

#include <sys/mman.h>

enum {
    LONGEST_LOG = 25600, /* by cuda.h */
    /* Driver 580 writes outside a buffer that is too small for its log, whatever size it is told.
     */
    MARGIN = 128 * 1024,
    MAPPED_BYTES = MARGIN + LONGEST_LOG + MARGIN,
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
    char *mapped =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return;
    char *log = mapped + MARGIN;
    int64_t from = LOAD(position);
    unsigned iterator = (unsigned)(from - 1);
    if (driver->dump_log(from ? &iterator : NULL, log, &(size_t){LONGEST_LOG}, 0) == 0)
        copy_last_lines(text, size, log, strnlen(log, LONGEST_LOG + MARGIN));
    munmap(mapped, MAPPED_BYTES);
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
