/* How the shim keeps its slow paths out of the job's sight. */
#pragma once

#include <sys/types.h>

#include "shim/base/base.h"

#pragma GCC visibility push(hidden)

enum {
    GUEST_LINE_BYTES = 4096 /* a longer line would not reach a pipe in one piece */
};

struct guest_scope {
    int saved_errno, cancel_state;
};
struct guest_scope guest_enter(void);
void guest_leave(const struct guest_scope *scope);

/* Until the end of the block, errno is kept and the thread cannot be cancelled. */
#define GUEST_SCOPE                                                                                \
    __attribute__((cleanup(guest_leave), unused)) struct guest_scope guest_scope = guest_enter()

/* Notes what the job may change later: its folder and what its stderr is. */
void guest_arrive(void);

/* The job's first working folder, or "" if that is not known. */
const char *guest_first_folder(void);

/* One "cudnnwatch: " line, unless stderr has become another file or would block. */
void guest_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* guest_say() for the first trouble in this process, with errno's text; silence for the rest. */
void guest_warn(const char *trouble, const char *subject);

/* Whether a file may reach this size: passing the limit would send the job SIGXFSZ. */
bool guest_may_grow_to(off_t size);

#pragma GCC visibility pop
