#include "shim/base/stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/guest.h"

enum {
    NEEDED_BYTES = 64 << 10,
    BORROWED_BYTES = 1 << 20, /* the job's signal handlers may run there too */
    USUAL_MAIN_BYTES = 8 << 20,
};

struct bounds {
    uintptr_t low, high;
};

/* Of the thread's own stack, or of the borrowed one while that is in use. Zeros until known. */
static __thread struct bounds bounds;

/* In switch_stack.S. */
uintptr_t stack_switch(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, stack_work *work,
                       uintptr_t top) __attribute__((visibility("hidden")));

bool stack_has_room(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here < bounds.high && here > bounds.low + NEEDED_BYTES;
}

/* For the main thread, pthread_getattr_np would read all of /proc/self/maps. */
static void find_own_bounds(struct bounds *found)
{
    GUEST_SCOPE;
    *found = (struct bounds){1, 1};
    struct rlimit limit;
    pthread_attr_t attributes;
    if (syscall(SYS_gettid) == getpid()) {
        uintptr_t top = getauxval(AT_EXECFN); /* the kernel puts that name at the very top */
        if (top && getrlimit(RLIMIT_STACK, &limit) == 0)
            *found = (struct bounds){
                top - (limit.rlim_cur < USUAL_MAIN_BYTES ? limit.rlim_cur : USUAL_MAIN_BYTES), top};
    } else if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        if (pthread_attr_getstack(&attributes, &low, &size) == 0)
            *found = (struct bounds){(uintptr_t)low, (uintptr_t)low + size};
        pthread_attr_destroy(&attributes);
    }
}

static uintptr_t run_borrowed(stack_work *work, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    int error = errno;
    void *stack = mmap(NULL, BORROWED_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    errno = error;
    if (stack == MAP_FAILED)
        return work(a, b, c, d);
    struct bounds own = bounds;
    bounds = (struct bounds){(uintptr_t)stack, (uintptr_t)stack + BORROWED_BYTES};
    uintptr_t result = stack_switch(a, b, c, d, work, bounds.high);
    bounds = own;
    munmap(stack, BORROWED_BYTES);
    return result;
}

uintptr_t stack_run(stack_work *work, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    if (!bounds.high) {
        struct bounds found;
        run_borrowed((stack_work *)(void (*)(void))find_own_bounds, (uintptr_t)&found, 0, 0, 0);
        bounds = found; // NOLINT(clang-analyzer-core.uninitialized.Assign): filled just above
    }
    return stack_has_room() ? work(a, b, c, d) : run_borrowed(work, a, b, c, d);
}
