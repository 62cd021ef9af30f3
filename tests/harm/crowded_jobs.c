/* Scenarios of many processes, which share /dev/shm with their live states. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/shim/scenario.h"

enum {
    KERNELS = 400,
    BATCH_BYTES = 56 << 20,
};

static void ask(void)
{
    int count;
    cudaGetDeviceCount(&count);
}

/* Enough names to fill most of a live state, and then a fault that needs the last of them. */
static void work(void)
{
    static char names[KERNELS][900];
    for (int i = 0; i < KERNELS; i++) {
        snprintf(names[i], sizeof names[i], "%s%0800d", i == KERNELS - 1 ? "guilty" : "k", i);
        register_kernel(NULL, names[i], names[i]);
        launch_kernel(names[i], NULL);
        cudaDeviceSynchronize();
    }
}

/* While the workers live, it notes the bytes in use and takes nearly all the rest for a batch. */
static void crowd(void (*worker)(void))
{
    int ready[2], go[2];
    char byte;
    if (pipe(ready) || pipe(go))
        abort();
    for (long i = strtol(argument, NULL, 10); i > 0; i--)
        if (fork() == 0) {
            close(go[1]);
            worker();
            close(ready[1]);
            _exit((int)read(go[0], &byte, 1));
        }
    close(ready[1]);
    SHOW(read(ready[0], &byte, 1));
    struct statvfs space;
    FILE *used = fopen("used", "w");
    int batch = open("/dev/shm/batch", O_RDWR | O_CREAT, 0600);
    if (!used || statvfs("/dev/shm", &space) || ftruncate(batch, BATCH_BYTES))
        abort();
    fprintf(used, "%lu", (space.f_blocks - space.f_bfree) * space.f_frsize);
    fclose(used);
    memset(mmap(NULL, BATCH_BYTES, PROT_WRITE, MAP_SHARED, batch, 0), 1, BATCH_BYTES);
    close(go[1]);
    for (int status; wait(&status) > 0;)
        SHOW(status);
}

SCENARIO(askers)
{
    crowd(ask);
}

SCENARIO(workers)
{
    crowd(work);
}

SCENARIO(only_ask)
{
    ask();
    cudaGetLastError();
}
