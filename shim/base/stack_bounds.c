#include "shim/base/stack_bounds.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/guest.h"

enum {
    USUAL_MAIN_BYTES = 8 << 20
};

/* For the main thread, pthread_getattr_np would read all of /proc/self/maps. */
void stack_find_bounds(struct stack_bounds *found)
{
    GUEST_SCOPE;
    *found = (struct stack_bounds){1, 1};
    struct rlimit limit;
    pthread_attr_t attributes;
    if (syscall(SYS_gettid) == getpid()) {
        uintptr_t top = getauxval(AT_EXECFN); /* the kernel puts that name at the very top */
        if (top && getrlimit(RLIMIT_STACK, &limit) == 0)
            *found = (struct stack_bounds){
                top - (limit.rlim_cur < USUAL_MAIN_BYTES ? limit.rlim_cur : USUAL_MAIN_BYTES), top};
    } else if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        if (pthread_attr_getstack(&attributes, &low, &size) == 0)
            *found = (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
        pthread_attr_destroy(&attributes);
    }
}
