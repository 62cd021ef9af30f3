/*
 * All GPU work goes through the driver's library. The shim sees a caller that looks the driver's
 * functions up, as every runtime does, but not one that is linked against them.
 */
#include "analyzer/attach/sight.h"

#include <string.h>

#include "analyzer/attach/clues.h"
#include "analyzer/attach/inspect.h"
#include "common/blind_spots.h"

static const char *marked_blind_spot(const struct job_process *process)
{
#define BLIND_SPOT_ROW(name, meaning) {"memfd:" BLIND_SPOT_PREFIX #name, meaning},
    static const struct {
        const char *mapping, *meaning;
    } spots[] = {BLIND_SPOTS(BLIND_SPOT_ROW)};
    for (size_t i = 0; i < COUNT_OF(spots); i++)
        if (proc_mapped_file(&process->maps, spots[i].mapping))
            return spots[i].meaning;
    return NULL;
}

const char *out_of_sight(struct job *job, struct job_process *process)
{
    if (process->live_corrupt)
        return "its live state cannot be read";
    if (!process->maps.count)
        return "its libraries cannot be read";
    if (!proc_mapped_file(&process->maps, "libcuda.so"))
        return NULL;
    if (!process->shim_loaded && !process->has_live)
        return "it has loaded the driver, and runs without the shim";
    const char *marked = marked_blind_spot(process);
    /* A worker has its parent's libraries, and that one answers for them. */
    if (marked || (is_loader_worker(process) && process->parent && process->parent->has_live))
        return marked;
    return inspect_driver_imports(job, process);
}
