#include "analyzer/rules/memory.h"
#include "analyzer/rules/rules.h"

/* Below this, a library can fail to make its handle, load its kernels or find a workspace. */
#define SCARCE_BYTES (256 * MIB)
#define AMPLE_BYTES GIB
/* pytorch/pytorch#86493 */
#define LARGE_CONTEXT_BYTES (850 * MIB)

#define BYTES(count) text_of_bytes(inquiry->arena, count)

/* More launches than one pass through a large model makes. */
#define MANY_STEPS_OF_WORK 50000

/* By nvidia-smi's number where that is known, since the advice names other GPUs by theirs. */
static const char *gpu_label(const struct inquiry *inquiry)
{
    int64_t ordinal = inquiry->setup.ordinal;
    int64_t index = inquiry->setup.gpu ? inquiry->setup.gpu->index : UNKNOWN;
    if (index != UNKNOWN && ordinal != UNKNOWN && index != ordinal)
        return arena_printf(inquiry->arena, "GPU %" PRId64 " (the job's cuda:%" PRId64 ")", index,
                            ordinal);
    return ordinal == UNKNOWN ? "the GPU" : arena_printf(inquiry->arena, "GPU %" PRId64, ordinal);
}

static bool preallocates(const struct inquiry *inquiry)
{
    const struct process *process = inquiry->process;
    if (uses(inquiry, "JAX"))
        return !text_equals(process_setting(process, "XLA_PYTHON_CLIENT_PREALLOCATE"), "false");
    return uses(inquiry, "TensorFlow") &&
           !text_equals(process_setting(process, "TF_FORCE_GPU_ALLOW_GROWTH"), "true");
}

static bool others_hold_much(const struct memory_picture *memory)
{
    if (memory->total <= 0)
        return false;
    int64_t shortfall = memory->requested - memory->free;
    if (memory->foreign >= memory->total / 4 ||
        (memory->foreign >= memory->total / 10 && memory->foreign >= shortfall &&
         memory->foreign >= GIB))
        return true;
    if (memory->holders_known && memory->foreign + memory->sibling > 0)
        return false;
    /* On a small GPU, the process's own context can be most of what is in use. */
    int64_t unexplained = memory->outside - memory->context;
    return (unexplained >= memory->total / 2 && unexplained >= LARGE_CONTEXT_BYTES) ||
           (unexplained >= memory->total / 5 && unexplained >= 2 * GIB);
}

/* A model that loads also grows, but all at once and before any work. */
static bool grew_steadily(const struct inquiry *inquiry, const struct memory_picture *memory,
                          struct finding *finding)
{
    const struct device *device = inquiry->setup.device;
    int64_t work = inquiry->failure->work;
    if (!device || device->history.count < 6 || (work != UNKNOWN && work < 6))
        return false;
    const struct memory_point *first = &device->history.items[device->history.count / 4];
    const struct memory_point *last = &device->history.items[device->history.count - 1];
    int64_t rises = 0, falls = 0, largest = 0, growth = last->live_bytes - first->live_bytes;
    for (const struct memory_point *point = first; point < last; point++) {
        int64_t step = point[1].live_bytes - point[0].live_bytes;
        rises += step > 0;
        falls += step < 0;
        largest = step > largest ? step : largest;
    }
    if (rises < 4 || falls > rises / 4 || largest > growth / 2 || growth < memory->own / 4)
        return false;
    because(finding, "this process's memory rose from %s to %s over %.1f s, in many small steps",
            BYTES(first->live_bytes), BYTES(last->live_bytes), last->time - first->time);
    return true;
}

/* Memory also grows layer by layer, as a model is built or within one pass through it. */
static bool may_be_one_pass(const struct failure *failure)
{
    return failure->work < MANY_STEPS_OF_WORK &&
           (failure_mentions(failure, "/torch/nn/") || failure_mentions(failure, "/torch/optim/") ||
            failure_mentions(failure, "/torch/autograd/") || failure_mentions(failure, "forward") ||
            failure->shapes.tensors.count);
}

static void advise_free_gpu(struct finding *finding, const struct inquiry *inquiry,
                            const struct memory_picture *memory)
{
    const struct gpu *best = NULL;
    int64_t needed = (memory->own > 0 ? memory->own : 0) + memory->requested;
    if (inquiry->setup.gpu)
        LIST_EACH (gpu, &inquiry->setup.snapshot->gpus)
            if (gpu != inquiry->setup.gpu && !gpu->lost && gpu->free_bytes > needed &&
                gpu->free_bytes > gpu->total_bytes / 2 &&
                (!best || gpu->free_bytes > best->free_bytes))
                best = gpu;
    if (!best)
        return;
    /* CUDA numbers GPUs fastest first, and nvidia-smi by bus: they agree only for equal GPUs. */
    bool alike = !best->mig_instance && text_equals(best->name, inquiry->setup.gpu->name);
    const char *name =
        alike || !best->uuid ? arena_printf(inquiry->arena, "%" PRId64, best->index) : best->uuid;
    advise(finding, "run with CUDA_VISIBLE_DEVICES=%s (GPU %" PRId64 " has %s free)",
           text_shell_word(inquiry->arena, name), best->index, BYTES(best->free_bytes));
}

static void blame_others(struct finding *finding, struct inquiry *inquiry,
                         const struct memory_picture *memory)
{
    int64_t held = memory->foreign ? memory->foreign : memory->outside;
    const char *share = held > memory->total / 2 ? "most" : "much";
    finding->action = ACTION_RETRY;
    finding->detail =
        arena_printf(inquiry->arena, "another process holds %s of %s", share, gpu_label(inquiry));
    advise_free_gpu(finding, inquiry, memory);
    if (memory->foreign) {
        const char *holder = describe_holder(inquiry->arena, &memory->largest);
        finding->detail = arena_printf(inquiry->arena, "%s: %s", finding->detail, holder);
        because(finding, "%s holds %s", holder, BYTES(memory->largest.used_bytes));
        advise(finding, "wait for %s to end, or ask its owner to stop it", holder);
    } else {
        because(finding, "%s is held outside this process's own allocations", BYTES(held));
        advise(finding, "find the holder with nvidia-smi, then stop it or choose another GPU with "
                        "CUDA_VISIBLE_DEVICES");
        leave_unchecked(inquiry, "which processes hold the memory (cudnnwatch run names them)");
    }
}

static void blame_preallocation(struct finding *finding, const struct inquiry *inquiry)
{
    finding->action = ACTION_FIX_ENVIRONMENT;
    finding->detail =
        arena_printf(inquiry->arena, "%s's preallocation left no room on %s for the CUDA libraries",
                     inquiry->setup.framework, gpu_label(inquiry));
    advise(finding, "run with %s",
           uses(inquiry, "JAX") ? "XLA_PYTHON_CLIENT_PREALLOCATE=false, or a lower "
                                  "XLA_PYTHON_CLIENT_MEM_FRACTION"
                                : "TF_FORCE_GPU_ALLOW_GROWTH=true (before 1.14: "
                                  "config.gpu_options.allow_growth = True)");
    advise(finding, "check with nvidia-smi that no other process or notebook holds the GPU");
    advise_against(finding, "a smaller batch: the preallocation stays the same size");
}

static void blame_fragmentation(struct finding *finding, const struct inquiry *inquiry)
{
    finding->action = ACTION_FIX_ENVIRONMENT;
    finding->detail = "fragmentation: enough memory is unused, but not in one piece";
    if (uses(inquiry, "PyTorch"))
        advise(finding,
               "run with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True (PyTorch 2.1 and "
               "later), or max_split_size_mb:128 (1.10 and later)");
    else if (uses(inquiry, "TensorFlow"))
        advise(finding, "run with TF_GPU_ALLOCATOR=cuda_malloc_async");
    advise(finding, "keep tensor sizes the same from step to step, or run the largest batch first");
}

static void advise_shrinking(struct finding *finding, const struct inquiry *inquiry)
{
    const struct shapes *shapes = &inquiry->failure->shapes;
    const struct tensor *input = NULL;
    LIST_EACH (tensor, &shapes->tensors)
        if (!input && tensor->dims.count &&
            (text_equals(tensor->role, "x") || text_equals(tensor->role, "dy")))
            input = tensor;
    if (input && input->dims.items[0] > 1)
        advise(finding,
               "lower the batch size from %" PRId64 ", and accumulate gradients to make "
               "up for it",
               input->dims.items[0]);
    else
        advise(finding, "lower the batch size, or the image size or sequence length");
    if (uses(inquiry, "PyTorch"))
        advise(finding, "use torch.autocast or activation checkpointing, and torch.no_grad() for "
                        "evaluation");
    if (shapes->workspace_bytes >= SCARCE_BYTES && uses(inquiry, "PyTorch"))
        advise(finding,
               "set torch.backends.cudnn.benchmark = False: this algorithm's workspace is %s",
               BYTES(shapes->workspace_bytes));
}

static void blame_growth(struct finding *finding, const struct inquiry *inquiry)
{
    static const char find_leak[] =
        "look for tensors kept across steps: total += loss and lists of outputs need .item() or "
        ".detach()";
    if (may_be_one_pass(inquiry->failure)) {
        advise_shrinking(finding, inquiry);
        advise(finding, "if earlier steps of the same size passed, %s", find_leak);
        return;
    }
    finding->detail = "steady growth filled the GPU, as when something is kept from every step "
                      "(a leak)";
    advise(finding, "%s", find_leak);
    if (inquiry->failure->work >= MANY_STEPS_OF_WORK)
        advise_against(finding, "a smaller batch: it only puts the failure off");
}

static void blame_limit(struct finding *finding, const struct inquiry *inquiry, int64_t limit)
{
    finding->detail = arena_printf(inquiry->arena, "the job reached its own limit of %s on %s",
                                   BYTES(limit), gpu_label(inquiry));
    advise(finding, "raise the fraction given to torch.cuda.set_per_process_memory_fraction");
    advise_shrinking(finding, inquiry);
}

/* PyTorch's expandable segments are made of such pieces, whatever the tensor's size. */
static bool asks_piece_by_piece(const struct failure *failure)
{
    return text_equals(failure->call, "cuMemCreate");
}

static bool is_fragmented(const struct memory_picture *memory, struct finding *finding,
                          const struct inquiry *inquiry)
{
    const struct allocator_figures *allocator = memory->allocator;
    if (!allocator || allocator->allocated_bytes == UNKNOWN || memory->requested <= 0 ||
        asks_piece_by_piece(inquiry->failure))
        return false;
    int64_t unused = allocator->reserved_bytes - allocator->allocated_bytes;
    int64_t free = memory->free > 0 ? memory->free : 0;
    if (unused < memory->total / 10 || unused + free < memory->requested)
        return false;
    because(finding, "the allocator holds %s that is reserved but unused", BYTES(unused));
    return true;
}

/* Tells the kinds apart. `in_library`: the memory was wanted by a library, not for a tensor. */
static void name_kind(struct finding *finding, struct inquiry *inquiry,
                      const struct memory_picture *memory, bool in_library)
{
    bool sized = memory->requested != UNKNOWN && memory->total > 0;
    bool holds_most = memory->own == UNKNOWN || memory->own >= memory->total / 3 * 2;
    int64_t limit = memory->allocator ? memory->allocator->limit_bytes : UNKNOWN;
    if (sized && memory->requested > memory->total) {
        finding->detail = arena_printf(inquiry->arena, "one request of %s is too large for %s",
                                       BYTES(memory->requested), gpu_label(inquiry));
        advise(finding, "check the shapes at that line: a broadcast, or a length that is squared, "
                        "can make one huge tensor");
        advise_shrinking(finding, inquiry);
        advise_against(finding, "emptying caches or stopping other processes: the whole GPU has %s",
                       BYTES(memory->total));
    } else if (limit > 0 && sized && memory->free >= memory->requested) {
        blame_limit(finding, inquiry, limit);
    } else if (others_hold_much(memory) && memory->sibling < memory->total / 4) {
        blame_others(finding, inquiry, memory);
    } else if (memory->total > 0 && memory->sibling >= memory->total / 4) {
        finding->detail = arena_printf(inquiry->arena, "%" PRId64 " processes of this job share %s",
                                       memory->siblings + 1, gpu_label(inquiry));
        advise(finding, "give each rank its own GPU (set the device to LOCAL_RANK before any other "
                        "CUDA call), and load checkpoints onto the CPU");
    } else if (in_library && preallocates(inquiry) && holds_most) {
        blame_preallocation(finding, inquiry);
    } else if (is_fragmented(memory, finding, inquiry)) {
        blame_fragmentation(finding, inquiry);
    } else if (grew_steadily(inquiry, memory, finding)) {
        blame_growth(finding, inquiry);
    } else if (sized && memory->fresh && memory->free > memory->requested + SCARCE_BYTES) {
        finding->weight = finding->weight < WEIGHT_LIKELY ? finding->weight : WEIGHT_LIKELY;
        finding->action = ACTION_INVESTIGATE;
        finding->detail =
            "an allocation was refused though the GPU shows room: fragmentation or a limit";
        advise(finding, "look for a cap: a per-process memory fraction, MPS or vGPU limits, "
                        "ulimit -v, or Windows' page file");
        advise_shrinking(finding, inquiry);
    } else {
        if (sized && memory->requested >= memory->total / 2)
            finding->detail = arena_printf(inquiry->arena,
                                           "one request of %s is too large for "
                                           "what is left of %s",
                                           BYTES(memory->requested), gpu_label(inquiry));
        else if (in_library && inquiry->inner)
            finding->detail = arena_printf(inquiry->arena,
                                           "the job's tensors left %s too little "
                                           "memory for its own needs",
                                           inquiry->failure->call);
        advise_shrinking(finding, inquiry);
        if (memory->outside == UNKNOWN && !memory->holders_known)
            advise(finding, "check with nvidia-smi that no other process holds the GPU");
        if (uses(inquiry, "PyTorch") && !in_library)
            advise_against(finding, "torch.cuda.empty_cache(): PyTorch emptied its cache before it "
                                    "gave up");
    }
}

static struct finding *propose_oom(struct inquiry *inquiry, int weight)
{
    struct finding *finding =
        propose(inquiry, CAUSE_OOM, weight, ACTION_FIX_CODE,
                "the job needs more memory than %s has free", gpu_label(inquiry));
    advise_against_toolkit(finding, inquiry);
    return finding;
}

static void explain_refusal(struct inquiry *inquiry, const struct memory_picture *memory)
{
    const struct failure *failure = inquiry->failure;
    bool sized = memory->requested != UNKNOWN;
    /* A bare "out of memory" has also come of pinned host memory and of address-space limits. */
    bool direct = !inquiry->inner && (sized || inquiry->process->traced);
    struct finding *finding = propose_oom(inquiry, direct ? WEIGHT_CERTAIN : WEIGHT_STRONG);
    const char *what =
        sized ? arena_printf(inquiry->arena, "an allocation of %s", BYTES(memory->requested))
              : "an allocation";
    if (inquiry->inner)
        because(finding, "%s inside %s was refused (%s: %s)", what, failure->call,
                inquiry->inner->call, inquiry->inner->status);
    else if (sized && memory->fresh)
        because(finding, "%s was refused, with %s free", what, BYTES(memory->free));
    else if (sized || inquiry->process->traced)
        because(finding, "%s was refused", what);
    if (asks_piece_by_piece(failure))
        because(finding, "%s takes memory piece by piece, so the whole request may be larger",
                failure->call);
    if (inquiry->process->traced && failure->python.count && !inquiry->output->lines)
        leave_unchecked(inquiry, "whether the job caught this error and ended on another "
                                 "(cudnnwatch run reads the traceback)");
    bool in_library = inquiry->inner || text_starts_with(failure->status, "CUDNN") ||
                      (!sized && text_starts_with(failure->status, "CUDA_ERROR"));
    name_kind(finding, inquiry, memory, in_library);
}

static bool can_hide_oom(enum symptom symptom)
{
    return (symptom >= SYMPTOM_DNN_ALLOC && symptom <= SYMPTOM_BLAS_LAUNCH) ||
           symptom == SYMPTOM_MATH_LIBRARY || symptom == SYMPTOM_COLLECTIVE ||
           symptom == SYMPTOM_DEVICE_BUSY || symptom == SYMPTOM_UNKNOWN_ERROR ||
           symptom == SYMPTOM_OTHER;
}

/* No allocation is seen to fail, so the case rests on the circumstances. */
static void explain_disguise(struct inquiry *inquiry, const struct memory_picture *memory)
{
    enum symptom symptom = inquiry->symptom;
    bool named = symptom == SYMPTOM_DNN_ALLOC || symptom == SYMPTOM_BLAS_ALLOC;
    bool at_handle = named || symptom == SYMPTOM_BLAS_INIT || symptom == SYMPTOM_DNN_INIT ||
                     failure_mentions(inquiry->failure, "create cudnn handle");
    bool scarce = memory->free != UNKNOWN && memory->free < SCARCE_BYTES &&
                  (memory->total <= 0 || memory->free < memory->total / 8);
    bool refused = !inquiry->process->traced && said(inquiry, SYMPTOM_NO_MEMORY);
    /* With its context alive, the failure is no earlier kernel's doing. */
    bool no_fault = inquiry->failure->context == CONTEXT_ALIVE || preallocates(inquiry);

    int weight = 0;
    if (refused)
        weight = WEIGHT_STRONG;
    else if (scarce)
        weight = named || (at_handle && others_hold_much(memory)) ? WEIGHT_LIKELY : WEIGHT_POSSIBLE;
    else if (inquiry->ruled_out[CAUSE_OOM])
        weight = named ? WEIGHT_POSSIBLE : 0;
    else if (symptom == SYMPTOM_DNN_ALLOC || (named && no_fault))
        weight = WEIGHT_LIKELY;
    else if (said(inquiry, SYMPTOM_MEMORY_PRESSURE))
        weight = WEIGHT_POSSIBLE;
    else if (at_handle && preallocates(inquiry) && symptom != SYMPTOM_DNN_INIT)
        weight = WEIGHT_CANDIDATE;
    if (!weight)
        return;

    struct finding *finding = propose_oom(inquiry, weight);
    if (scarce)
        because(finding, "only %s was free, though no allocation was seen to fail",
                BYTES(memory->free));
    if (named)
        because(finding, "%s means that the library could not allocate", inquiry->status);
    because_said(finding, inquiry, refused ? SYMPTOM_NO_MEMORY : SYMPTOM_MEMORY_PRESSURE);
    name_kind(finding, inquiry, memory, true);
}

void explain_oom(struct inquiry *inquiry)
{
    struct memory_picture memory = picture_memory(inquiry);
    if (inquiry->symptom == SYMPTOM_NO_MEMORY) {
        explain_refusal(inquiry, &memory);
        return;
    }
    if (inquiry->symptom == SYMPTOM_NO_HOST_MEMORY) {
        struct finding *finding = propose(inquiry, CAUSE_UNKNOWN, WEIGHT_LIKELY, ACTION_FIX_CODE,
                                          "the host's memory ran out, not the GPU's");
        advise(finding, "pin less memory (pin_memory=False, fewer workers), or raise the job's RAM "
                        "limit and ulimit -l");
        advise_against(finding, "a GPU with more memory");
        return;
    }
    int64_t workspace = inquiry->failure->shapes.workspace_bytes;
    if (memory.fresh && memory.free >= AMPLE_BYTES && memory.free - AMPLE_BYTES >= workspace)
        inquiry->ruled_out[CAUSE_OOM] =
            arena_printf(inquiry->arena, "memory (%s was free)", BYTES(memory.free));
    if (can_hide_oom(inquiry->symptom))
        explain_disguise(inquiry, &memory);
}

void check_oom(struct inquiry *inquiry)
{
    struct memory_picture memory = picture_memory(inquiry);
    if (memory.free == UNKNOWN || memory.total <= 0)
        return;
    if (memory.free >= memory.total / 4) {
        inquiry->ruled_out[CAUSE_OOM] = arena_printf(inquiry->arena, "memory (%s is free on %s)",
                                                     BYTES(memory.free), gpu_label(inquiry));
        return;
    }
    memory.outside = memory.total - memory.free;
    blame_others(propose_oom(inquiry, WEIGHT_POSSIBLE), inquiry, &memory);
}
