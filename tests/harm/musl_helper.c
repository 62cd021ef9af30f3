/* Built against musl. It uses each of the loader's functions that the shim hooks. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    void *own = dlopen(NULL, RTLD_NOW);
    printf("%d %d\n", dlsym(own, "puts") == (void *)puts, dlsym(RTLD_DEFAULT, "cuInit") == NULL);
    printf("%s\n", dlerror());
    printf("%d %d\n", dlopen("libcuda.so.1", RTLD_NOW) == NULL, dlclose(own));
    fflush(stdout);
    if (fork() == 0)
        _exit(0);
    return wait(NULL) < 0;
}
