#include "tests/sim/ledger.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct usage *ledger_open(void)
{
    const char *folder = getenv("SIM_SHARED");
    if (!folder)
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file < 0 || ftruncate(file, sizeof(struct usage)) != 0)
        reject_setting("SIM_SHARED", folder);
    struct usage *usage = mmap(NULL, sizeof *usage, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return usage;
}

// A zombie has given its memory back, and has no executable any more.
static bool is_alive(const char *pid)
{
    char path[PATH_MAX], target[1];
    snprintf(path, sizeof path, "/proc/%s/exe", pid);
    return readlink(path, target, sizeof target) > 0;
}

static size_t bytes_held(DIR *folder, const char *pid, const struct gpu *gpu)
{
    struct usage usage;
    int file = openat(dirfd(folder), pid, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool whole = read(file, &usage, sizeof usage) == sizeof usage;
    close(file);
    return whole && is_alive(pid) ? usage.bytes[gpu->index] : 0;
}

size_t ledger_holders(const struct gpu *gpu, struct holder found[MAX_HOLDERS])
{
    size_t count = 0;
    const char *path = getenv("SIM_SHARED");
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder)
        return 0;
    for (struct dirent *entry; count < MAX_HOLDERS && (entry = readdir(folder));) {
        size_t bytes = bytes_held(folder, entry->d_name, gpu);
        if (bytes)
            found[count++] = (struct holder){atoi(entry->d_name), bytes};
    }
    closedir(folder);
    return count;
}
