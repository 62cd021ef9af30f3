#include "shim/base/guest.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    bool has_stderr;
    atomic_flag warned;
    dev_t stderr_device;
    ino_t stderr_inode;
    char folder[PATH_MAX];
} first;

AT_START struct guest_scope guest_enter(void)
{
    struct guest_scope scope = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &scope.cancel_state);
    return scope;
}

AT_START void guest_leave(const struct guest_scope *scope)
{
    pthread_setcancelstate(scope->cancel_state, NULL);
    errno = scope->saved_errno;
}

AT_START void guest_arrive(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) == 0) {
        first.has_stderr = true;
        first.stderr_device = status.st_dev;
        first.stderr_inode = status.st_ino;
    }
    if (!getcwd(first.folder, sizeof first.folder))
        first.folder[0] = '\0';
}

const char *guest_first_folder(void)
{
    return first.folder;
}

bool guest_may_grow_to(off_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size <= limit.rlim_cur;
}

static bool stderr_takes(size_t length)
{
    struct stat status;
    if (!first.has_stderr || fstat(STDERR_FILENO, &status) != 0 ||
        status.st_dev != first.stderr_device || status.st_ino != first.stderr_inode)
        return false;
    if (S_ISREG(status.st_mode))
        return guest_may_grow_to(status.st_size + (off_t)length);
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&room, 1, 0) == 1 && room.revents == POLLOUT;
}

/* A reader that leaves must not kill the job, nor a terminal with TOSTOP stop it. */
static void write_without_signals(const char *line, size_t length)
{
    sigset_t quiet, before, pending;
    sigemptyset(&quiet);
    sigaddset(&quiet, SIGPIPE);
    sigaddset(&quiet, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &quiet, &before);
    sigpending(&pending);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE)) {
        sigdelset(&quiet, SIGTTOU);
        sigtimedwait(&quiet, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void guest_say(const char *format, ...)
{
    char line[GUEST_LINE_BYTES] = "cudnnwatch: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    line[length++] = '\n';
    if (stderr_takes(length))
        write_without_signals(line, length);
}

void guest_warn(const char *trouble, const char *subject)
{
    if (!atomic_flag_test_and_set(&first.warned))
        guest_say("%s %.200s: %m", trouble, subject);
}
