/* Looks up the symbols of native frames, on a thread: a library's file may not answer. */
#include <inttypes.h>

#include "analyzer/base/bounded.h"
#include "analyzer/base/clock.h"
#include "analyzer/knowledge/libraries.h"
#include "analyzer/readers/proc/memory.h"
#include "analyzer/readers/sampler/targets.h"
#include "analyzer/readers/symbols.h"

struct lookup {
    struct native_frame *frame; /* the step only passes it through */
    pid_t pid;
    const struct proc_mapping *mapping;
    uint64_t address;
    _Atomic(const char *) symbol;
};

struct namer {
    struct arena *arena;
    LIST(struct lookup) lookups;
};

static void look_up_symbols(void *context)
{
    struct namer *namer = context;
    struct symbols symbols = {.arena = namer->arena, .trust_paths = true};
    struct table files = {0}; /* so that the ranks share one reading of each library */
    LIST_EACH (lookup, &namer->lookups) {
        char key[4200];
        snprintf(key, sizeof key, "%" PRIu64 "%s", lookup->mapping->inode, lookup->mapping->path);
        struct table_entry *file = table_text_entry(namer->arena, &files, key);
        if (!file->value)
            file->value = (void *)remote_file_path(namer->arena, lookup->pid, lookup->mapping);
        lookup->symbol = symbol_at(&symbols, file->value, NULL, lookup->address);
    }
    symbols_close(&symbols);
}

static void want_symbols(struct namer *namer, const struct target *target, bool of_cuda)
{
    LIST_EACH (thread, &target->sampled->threads)
        LIST_EACH (frame, &thread->backtrace) {
            if (library_file_has(frame->module, LIBRARY_MAY_BLOCK) != of_cuda)
                continue;
            const struct proc_mapping *found = NULL;
            LIST_EACH (mapping, &target->maps)
                if (mapping->path == frame->module)
                    found = mapping;
            /* A return address follows its call, which may be the last thing in a function. */
            uint64_t address = frame->offset - (frame != thread->backtrace.items);
            if (found)
                *LIST_PUSH(namer->arena, &namer->lookups) =
                    (struct lookup){frame, target->pid, found, address, NULL};
        }
}

void name_native_frames(struct sampler *sampler)
{
    struct namer *namer = arena_alloc(&sampler->arena, sizeof *namer);
    /* A look-up that never returned may still be using the earlier arena. */
    if (!sampler->symbols || sampler->abandoned)
        sampler->symbols = arena_alloc(&sampler->arena, sizeof *sampler->symbols);
    namer->arena = sampler->symbols;
    /* The CUDA frames decide the diagnosis, so they come first in case the time runs out. */
    for (int of_cuda = 1; of_cuda >= 0; of_cuda--)
        LIST_EACH (target, &sampler->targets)
            want_symbols(namer, *target, of_cuda);
    if (!namer->lookups.count)
        return;
    bool finished = bounded_call(look_up_symbols, namer, sampler->deadline - seconds_now());
    LIST_EACH (lookup, &namer->lookups)
        lookup->frame->symbol = lookup->symbol;
    if (!finished) {
        sampler->abandoned = true;
        add_gap(sampler, sampler->targets.items[0], GAP_FRAME_NAMES, OBSTACLE_TIMEOUT, NULL);
    }
}
