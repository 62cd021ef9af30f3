/*
 * The state is private memory, over which pages of a sparse file are mapped as they come into use.
 * A page is reserved before it is mapped, since one that was refused later would be a SIGBUS in the
 * job. A page for which there is no room stays private: the trace still has what it holds.
 */
#include "shim/state/live.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/falloc.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/guest.h"
#include "shim/base/stack.h"
#include "shim/state/blind_spots.h"
#include "shim/state/live_folder.h"
#include "shim/trace/lock.h"

enum {
    UNIT_BYTES = 4096, /* the smallest page */
    MOST_BYTES_BEFORE_WORK = 64 << 10,
    FIRST_POOL_BYTES = 8 << 10, /* the names of the calls */
};

enum decision {
    UNDECIDED,
    PRIVATE_FOR_GOOD,
    SHARED,
};

static struct live_state private_state;
static struct {
    char path[sizeof LIVE_FOLDER + 64];
    ino_t inode;
    size_t shared_bytes;
    _Atomic bool launched;
    _Atomic uint8_t decided[sizeof(struct live_state) / UNIT_BYTES + 1]; /* enum decision */
} file;

OFTEN_READ struct live_state *live = &private_state;

static bool is_decided(size_t offset, size_t size)
{
    for (size_t unit = offset / UNIT_BYTES; unit <= (offset + size - 1) / UNIT_BYTES; unit++)
        if (!ACQUIRE(file.decided[unit]))
            return false;
    return true;
}

static void *map_private(void *place, size_t size)
{
    return mmap(place, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
}

/* Other processes may grow at the same time, so the limit is checked again after reserving. */
static bool share_pages(int descriptor, size_t offset, size_t size, enum live_share share)
{
    char *place = (char *)live + offset;
    size_t in_file = size < sizeof *live - offset ? size : sizeof *live - offset;
    errno = live_folder_has_room(size, share)
                ? posix_fallocate(descriptor, (off_t)offset, (off_t)in_file)
                : ENOSPC;
    if (errno)
        return false;
    if (live_folder_has_room(0, share)) {
        if (mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor,
                 (off_t)offset) != MAP_FAILED) {
            file.shared_bytes += size;
            return true;
        }
        map_private(place, size); /* a fixed mapping that fails may have removed the old one */
    }
    fallocate(descriptor, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE, (off_t)offset, (off_t)size);
    errno = ENOSPC;
    return false;
}

static bool has_begun_work(void)
{
    for (size_t i = 0; i < LIVE_DEVICES; i++)
        if (LOAD(live->devices[i].peak_bytes))
            return true;
    return LOAD(file.launched);
}

/* Decides each page of the range. False if one stays private, as all do for a descriptor of -1. */
static bool share_or_keep_private(int descriptor, size_t offset, size_t size, enum live_share share)
{
    size_t page = getpagesize();
    bool all_shared = true;
    for (size_t start = offset / page * page, end; start < offset + size; start = end) {
        for (end = start; end < offset + size && !is_decided(end, 1);)
            end += page;
        if (end == start) {
            end += page;
            continue;
        }
        bool allowed = share == SHARE_IN_ALL ||
                       file.shared_bytes + end - start <= MOST_BYTES_BEFORE_WORK ||
                       has_begun_work();
        bool shared =
            descriptor >= 0 && allowed && share_pages(descriptor, start, end - start, share);
        all_shared &= shared;
        if (!all_shared)
            STORE(live->detail_lost, true);
        for (size_t unit = start / UNIT_BYTES;
             unit < end / UNIT_BYTES && unit < COUNT_OF(file.decided); unit++)
            PUBLISH(file.decided[unit], shared ? SHARED : PRIVATE_FOR_GOOD);
    }
    return all_shared;
}

/* No descriptor is kept, since the job may close or reuse any. */
static int reopen(void)
{
    struct stat status;
    int descriptor = open(file.path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_ino == file.inode))
        return descriptor;
    close(descriptor);
    return -1;
}

static void grow(size_t offset, size_t size)
{
    GUEST_SCOPE;
    SESSION_LOCKED;
    int descriptor = reopen();
    share_or_keep_private(descriptor, offset, size, SHARE_WITH_DETAIL);
    if (descriptor >= 0)
        close(descriptor);
}

void live_prepare(const void *part, size_t size)
{
    size_t offset = (uintptr_t)part - (uintptr_t)live;
    if (file.path[0] && !is_decided(offset, size))
        WITH_STACK(grow, offset, size);
}

bool live_is_shared(const void *part, size_t size)
{
    size_t offset = (uintptr_t)part - (uintptr_t)live;
    for (size_t unit = offset / UNIT_BYTES; unit <= (offset + size - 1) / UNIT_BYTES; unit++)
        if (ACQUIRE(file.decided[unit]) != SHARED)
            return false;
    return true;
}

void live_note_launch(void)
{
    STORE(file.launched, true);
}

static bool share_first_pages(int descriptor)
{
    struct stat status;
    errno = EFBIG;
    if (!guest_may_grow_to(sizeof *live) || flock(descriptor, LOCK_SH) != 0 ||
        fstat(descriptor, &status) != 0 || ftruncate(descriptor, sizeof *live) != 0)
        return false;
    file.inode = status.st_ino;
    return share_or_keep_private(descriptor, 0, offsetof(struct live_state, threads[1]),
                                 SHARE_IN_ALL) &&
           share_or_keep_private(descriptor, offsetof(struct live_state, pool), FIRST_POOL_BYTES,
                                 SHARE_IN_ALL);
}

/* Gives an errno. */
static int open_shared(void)
{
    int descriptor = open(file.path, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return errno;
    void *state = map_private(NULL, sizeof *live);
    if (state != MAP_FAILED)
        live = state;
    int error = state != MAP_FAILED && share_first_pages(descriptor) ? 0 : errno;
    close(descriptor);
    if (error)
        unlink(file.path);
    if (error && state != MAP_FAILED) {
        live = &private_state;
        munmap(state, sizeof *live);
    }
    return error;
}

int live_open(uint64_t start_time_ns)
{
    live_folder_tidy();
    memset((void *)&file, 0, sizeof file);
    snprintf(file.path, sizeof file.path, LIVE_FOLDER "/%s%d-%" PRIx64, live_folder_prefix(),
             getpid(), start_time_ns);
    int error = open_shared();
    if (error) {
        file.path[0] = '\0';
        blind_spot_mark(BLIND_unshared);
        if (private_state.version)
            memset(&private_state, 0, sizeof private_state);
    }
    live->version = LIVE_VERSION;
    live->size = sizeof *live;
    live->pid = getpid();
    live->started_ns = coarse_ns();
    return error;
}

void live_publish(void)
{
    PUBLISH(live->magic, LIVE_MAGIC);
}

const char *live_path(void)
{
    return file.path[0] ? file.path : NULL;
}

void live_remove_file(void)
{
    if (file.path[0])
        unlink(file.path);
}

void live_abandon(void)
{
    /* Replaced and not unmapped: the fork may have come from inside a wrapped call. */
    if (live != &private_state)
        map_private(live, sizeof *live);
    live = &private_state;
    file.path[0] = '\0';
    blind_spot_clear(BLIND_unshared);
}
