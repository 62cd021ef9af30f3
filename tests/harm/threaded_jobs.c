/* Scenarios of many threads and processes. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/shim/scenario.h"

enum {
    THREADS = 64
};

static pthread_barrier_t all_ready;
static atomic_bool stop;
static atomic_int refusals;

static void run_threads(int count, size_t stack_bytes, void *(*work)(void *),
                        void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_barrier_init(&all_ready, NULL, count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, work, NULL) != 0)
            abort();
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_ready);
}

static void *work_and_fail(void *unused)
{
    static const char kernel;
    pthread_barrier_wait(&all_ready);
    struct layer layer = layer_create(8);
    for (int step = 0; step < 50; step++) {
        layer_resize(&layer, 1 + step % 4);
        layer_forward(&layer, 0, 0);
        launch_kernel(&kernel, NULL);
        allocate(4096);
        cudaStreamSynchronize(NULL);
        refusals += allocate(TOO_MUCH) != 0;
        refusals += layer_forward(&layer, 1, 0) != 0;
    }
    cudnnDestroyTensorDescriptor(layer.x);
    return unused;
}

SCENARIO(crowd)
{
    run_threads(THREADS, 1 << 20, work_and_fail, NULL);
    SHOW(refusals);
}

static void *fail_once(void *unused)
{
    static const char kernel;
    launch_kernel(&kernel, NULL);
    refusals += allocate(TOO_MUCH) != 0;
    return unused;
}

SCENARIO(short_lives)
{
    for (int round = 0; round < 500; round++)
        run_threads(8, 1 << 20, fail_once, NULL);
    SHOW(refusals);
}

SCENARIO(small_stacks)
{
    size_t bytes = strtoul(argument, NULL, 10), least = PTHREAD_STACK_MIN;
    run_threads(2, bytes > least ? bytes : least, work_and_fail, NULL);
    SHOW(refusals);
}

/* It takes no lock in the simulator, which a forked child could find held. */
static void *fail_until_stopped(void *unused)
{
    while (!stop)
        cudnnSetTensor4dDescriptor(NULL, 0, 0, 1, 1, 1, 1);
    return unused;
}

static void fork_children(void)
{
    int sound = 0, status;
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            if (i % 2)
                execl("/bin/true", "true", NULL);
            exit(cudnnSetFilter4dDescriptor(NULL, 0, 0, 1, 1, 1, 1) == 0);
        }
        sound += waitpid(child, &status, 0) == child && status == 0;
    }
    SHOW(sound);
    stop = true;
}

/* The stand-ins load a library at their first call, which a fork must not interrupt. */
static void load_stand_ins_past_the_shim(void)
{
    void *handle;
    ((int (*)(void **))unwatched("libcudnn.so.9", "cudnnCreateTensorDescriptor"))(&handle);
}

SCENARIO(forks)
{
    load_stand_ins_past_the_shim();
    run_threads(3, 1 << 20, fail_until_stopped, fork_children);
}

static void *fail_a_few_times(void *unused)
{
    for (volatile int i = 0; i < 3; i++)
        cudnnSetTensor4dDescriptor(NULL, 0, 0, 1, 1, 1, 1);
    stop = true;
    return unused;
}

static void fork_and_load(void)
{
    while (!stop)
        if (fork() == 0)
            _exit(!dlopen(NULL, RTLD_NOW));
    int unsound = 0;
    for (int status; wait(&status) > 0;)
        unsound += status != 0;
    SHOW(unsound);
}

/* The shim loads its unwinders at the first call and at the first repeat. */
SCENARIO(forks_while_loading)
{
    load_stand_ins_past_the_shim();
    run_threads(3, 1 << 20, fail_a_few_times, fork_and_load);
}

static void exit_now(void)
{
    cudaSetDevice(7);
    if (*argument)
        execl(argument, argument, NULL);
    exit(3);
}

SCENARIO(leave_threads_behind)
{
    run_threads(3, 1 << 20, fail_until_stopped, exit_now);
}

static void *fail_until_cancelled(void *unused)
{
    for (;;) {
        cudnnSetTensor4dDescriptor(NULL, 0, 0, 1, 1, 1, 1);
        pthread_testcancel();
    }
    return unused;
}

SCENARIO(cancel)
{
    for (int i = 0; i < 50; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, fail_until_cancelled, NULL);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    SHOW(cudaSetDevice(7));
}
