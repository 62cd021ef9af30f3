/* Scenarios on a stack that is neither the main thread's nor any other's. */
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/shim/scenario.h"

enum {
    FIBER_BYTES = 8 << 10,
    GUARD_BYTES = 256 << 10,
};

static int statuses[6];

/* The shim's every slow path: new bindings, kernels and shapes, failures and their repeats. */
void work_on_fiber(void)
{
    static const char kernel;
    struct layer layer = layer_create(8);
    statuses[0] = layer_forward(&layer, 0, 0);
    statuses[1] = layer_forward(&layer, 1, 0);
    for (volatile int i = 0; i < 3; i++)
        statuses[2 + i] = allocate(TOO_MUCH);
    statuses[5] = launch_kernel(&kernel, NULL);
}

SCENARIO(fiber)
{
    /* The stand-ins need more stack than that to start, so they do it here, past the shim. */
    void *handle;
    setenv("CUDNNWATCH_DRIVER", "0", 1);
    ((int (*)(void *))unwatched("libcudart.so.13", "cudaFree"))(NULL);
    ((int (*)(void **))unwatched("libcudnn.so.9", "cudnnCreate"))(&handle);

    char *area =
        mmap(NULL, GUARD_BYTES + FIBER_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t fiber, back;
    if (area == MAP_FAILED || mprotect(area + GUARD_BYTES, FIBER_BYTES, PROT_READ | PROT_WRITE))
        abort();
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = area + GUARD_BYTES, .ss_size = FIBER_BYTES};
    fiber.uc_link = &back;
    makecontext(&fiber, work_on_fiber, 0);
    swapcontext(&back, &fiber);
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        SHOW(statuses[i]);
}
