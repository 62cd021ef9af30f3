#include "analyzer/knowledge/roles.h"

#include <fnmatch.h>
#include <string.h>

#include "analyzer/base/text.h"
#include "common/status.h"

#define R(name) ROLE_BIT(ROLE_##name)

/* Names are shell patterns. A NULL one matches anything. */
struct row {
    const char *first, *second;
    role_set roles;
};

/* The call, and its status. Sources: the CUDA, cuDNN and cuBLAS headers. */
static const struct row calls[] = {
    {"cuInit", NULL, R(STARTS_CUDA) | R(ASKS_FOR_GPUS) | R(COUNTS_GPUS)},
    {"*GetDeviceCount*", NULL, R(STARTS_CUDA) | R(ASKS_FOR_GPUS) | R(COUNTS_GPUS)},
    {"cuDeviceGetCount", NULL, R(STARTS_CUDA) | R(ASKS_FOR_GPUS) | R(COUNTS_GPUS)},
    {"*GetVersion*", NULL, R(ASKS_FOR_GPUS)},
    {"dlopen", NULL, R(ASKS_FOR_GPUS)},
    {"cu*Destroy*", NULL, R(TEARS_DOWN)},
    {"cuGetProcAddress*", NULL, R(LOOKS_UP_FUNCTION)},
    {"cudnnBackendFinalize", NULL, R(SEARCHES_PLANS)},
    {"cu*WorkspaceSize*", NULL, R(SEARCHES_PLANS)},
    {"cu*Heuristic*", NULL, R(SEARCHES_PLANS)},
    {"cudnnFindConvolution*", NULL, R(TIMES_ALGORITHMS) | R(CONVOLVES)},
    {"cudnnConvolution*Forward", NULL, R(CONVOLVES)},
    {"cudnnConvolutionBackward[DF]*", NULL, R(CONVOLVES)},
    {"cudnnBackendExecute", NULL, R(RUNS_PLAN)},
    {"cu*Launch*", NULL, R(LAUNCHES)},
    {"cublas*[Gg]emm*", NULL, R(MULTIPLIES)},
    {"cublas*Matmul*", NULL, R(MULTIPLIES)},
    {"cudaMalloc", NULL, R(ALLOCATES_WHOLE)},
    {ALLOCATOR_CALL, NULL, R(REFUSED_BY_ALLOCATOR)},
    {"cuMemCreate", NULL, R(ALLOCATES_PIECES)},
    {"cu*[Aa]lloc*Async*", NULL, R(ALLOCATES_FROM_POOL)},
    {"cudaGetLastError", NULL, R(READS_LAST_ERROR)},
    {"nccl*", NULL, R(IN_NCCL)},
    {"ncclCommDestroy", NULL, R(TEARS_DOWN)},
    {"ncclCommAbort", NULL, R(TEARS_DOWN)},
    {"cuda*", NULL, R(RUNTIME_CALL)},
    {"cudnn*", NULL, R(CUDNN_CALL)},
    {"cublas*", NULL, R(CUBLAS_CALL)},
    {NULL, "CUDNN_*", R(CUDNN_STATUS)},
    {NULL, "CUDA_ERROR_*", R(DRIVER_STATUS)},
    {NULL, "cudaErrorInvalidDeviceFunction", R(UNKNOWN_KERNEL)},
};

/* A file inside its package, and the function. Sources: the packages' own files. */
static const struct row python_frames[] = {
    {"*/torch/cuda/__init__.py", "_lazy_init", R(STARTS_CUDA) | R(DEMANDS_GPU) | R(OPENS_GPU)},
    {"*/torch/cuda/__init__.py", "set_device", R(STARTS_CUDA) | R(DEMANDS_GPU) | R(OPENS_GPU)},
    {"*/torch/cuda/memory.py", "mem_get_info", R(OPENS_GPU)},
    {"*/distributed/parallel_state.py", "init_world_group", R(OPENS_GPU)},
    {"*/torch/cuda/__init__.py", "is_available", R(STARTS_CUDA) | R(ACCEPTS_NO_GPU)},
    {"*/torch/cuda/__init__.py", "device_count", R(STARTS_CUDA)},
    {"*/cupy/*", "is_available", R(STARTS_CUDA) | R(ACCEPTS_NO_GPU)},
    {"*/numba/cuda/*", "is_available", R(STARTS_CUDA) | R(ACCEPTS_NO_GPU)},
    {"*/numba/cuda/*", "ensure_initialized", R(STARTS_CUDA)},
    {"*/tensorflow/python/eager/context.py", "ensure_initialized", R(STARTS_CUDA)},
    {"*/torch/distributed/*", "destroy_process_group", R(TEARS_DOWN)},
    {"*/torch/distributed/distributed_c10d.py", "*_object*", R(EXCHANGES_OBJECTS)},
    {"*/torch/serialization.py", NULL, R(LOADS_CHECKPOINT)},
    {"*/torch/utils/data/*", "_worker_loop", R(IN_DATA_WORKER)},
    {"*/torch/utils/data/_utils/pin_memory.py", NULL, R(ASKS_IF_PINNED)},
    {"*/torch/nn/modules/module.py", "_apply", R(LOADS_WEIGHTS)},
    {"*/transformers/modeling_utils.py", "from_pretrained", R(LOADS_WEIGHTS)},
    {"*/vllm/*", "load_model", R(LOADS_WEIGHTS)},
    {"*/vllm/*", "create_weights", R(LOADS_WEIGHTS)},
    {"*/sglang/*", "load_model", R(LOADS_WEIGHTS)},
    {"*/sglang/*", "create_weights", R(LOADS_WEIGHTS)},
    {"*/transformers/generation/utils.py", "generate", R(GENERATES_TEXT)},
    {"*/torch/optim/*", "_init_group", R(IN_OPTIMIZER)},
    {"*/torch/optim/*", "_multi_tensor_*", R(IN_OPTIMIZER)},
    {"*/deepspeed/runtime/zero/stage*", "step", R(IN_ZERO_STEP)},
    {"*/deepspeed/runtime/zero/stage*", "initialize_optimizer_states", R(IN_ZERO_STEP)},
    {"*/torch/nn/*", NULL, R(IN_MODEL)},
    {"*/torch/optim/*", NULL, R(IN_MODEL)},
    {"*/transformers/trainer.py", "evaluation_loop", R(IN_TRAINER_EVALUATION)},
    {"*/torch/autograd/*", NULL, R(IN_MODEL)},
    {"*/torch/nn/functional.py", "embedding*", R(IN_EMBEDDING)},
    {"*/torch/*/rnn.py", NULL, R(IN_RNN)},
    {"*/torch/*/rnn.py", "flatten_parameters", R(PREPARES_RNN)},
};

/* A library's file name, and the mangled symbol. */
static const struct row native_frames[] = {
    {"libc10_cuda*", NULL, R(IN_CACHING_ALLOCATOR)},
    {"memory.*", "*cupy_4cuda_6memory_*", R(IN_ALLOCATOR)},
    {"memory.*", "*cupy_4cuda_6memory_*MemoryPool*", R(IN_POOL)},
    {"libnccl*", NULL, R(IN_NCCL)},
    {"libtorch*", "*NCCL*", R(IN_NCCL)},
    {"libtorch*", "*pin_memory*", R(ASKS_IF_PINNED)},
    {"libtorch*", "*is_pinned*", R(ASKS_IF_PINNED)},
    {"libtorch*", "*is_available*", R(ACCEPTS_NO_GPU)},
    {"libtorch*", "_ZN2at4_ops3cat4call*", R(CONCATENATES)},
    {"libtorch*", "*initCUDA*", R(STARTS_CUDA)},
    {"libtorch*", "THCudaInit", R(STARTS_CUDA)},
};

/* Words in a log's message. Sources: the public reports that tests/cases links to. */
static const struct {
    const char *words;
    role_set roles;
} messages[] = {
    {"cuInit", R(STARTS_CUDA)},
    {"GetDeviceCount", R(STARTS_CUDA) | R(COUNTS_GPUS)},
    {"THCGeneral.c", R(STARTS_CUDA)},
    {"init failure", R(STARTS_CUDA)},
    {"CUDA calloc", R(IN_NCCL)},
    {"CUDA unknown", R(STARTS_CUDA)},
    {" initializ", R(STARTS_CUDA)},
    {" destroy", R(TEARS_DOWN)},
    {"Destroy(", R(TEARS_DOWN)},
    {"Failed to load model", R(LOADS_WEIGHTS)},
    {"more than 1EB", R(ASKS_FOR_EXABYTE)},
    {"to deserialize", R(LOADS_CHECKPOINT)},
    {"create cudnn handle", R(CREATES_HANDLE)},
    {"NCCL", R(IN_NCCL)},
    {"Triton Error", R(IN_TRITON)},
    {"cudart", R(NAMES_RUNTIME_LIBRARY)},
    {"too old", R(SAYS_TOO_OLD)},
    {"compiled with", R(STATES_VERSIONS)},
    {"to cudnn tensor descriptor", R(STATES_SHAPES)},
    {"CUDA_R_16BF", R(USES_BFLOAT16)},
    {"hopper/flash_fwd_launch_template", R(IN_HOPPER_KERNEL)},
    {"hopper/flash_bwd_launch_template", R(IN_HOPPER_KERNEL)},
};

static bool matches(const char *pattern, const char *name)
{
    return !pattern || (name && fnmatch(pattern, name, 0) == 0);
}

static role_set roles_in(const struct row *rows, size_t count, const char *first,
                         const char *second)
{
    role_set roles = 0;
    for (const struct row *row = rows; row < rows + count; row++)
        if (matches(row->first, first) && matches(row->second, second))
            roles |= row->roles;
    return roles;
}

role_set roles_of_call(const char *call, const char *status)
{
    return roles_in(calls, COUNT_OF(calls), call, status);
}

role_set roles_of_python_frame(const char *file, const char *function)
{
    char path[1024];
    snprintf(path, sizeof path, "/%s", file ? file : "");
    for (char *backslash = path; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return roles_in(python_frames, COUNT_OF(python_frames), path, function);
}

role_set roles_of_native_frame(const char *module, const char *symbol)
{
    return roles_in(native_frames, COUNT_OF(native_frames), file_name(module), symbol);
}

/* Whether the rest of this word makes it the name of a folder or of a Python file. */
static bool is_in_path(const char *rest)
{
    size_t length = strcspn(rest, " ");
    return strcspn(rest, "/\\") < length || memmem(rest, length, ".py", strlen(".py"));
}

role_set roles_of_message(const char *message)
{
    role_set roles = 0;
    for (size_t i = 0; message && i < COUNT_OF(messages); i++)
        for (const char *at = message; (at = strstr(at, messages[i].words));)
            if (!is_in_path(at += strlen(messages[i].words)))
                roles |= messages[i].roles;
    return roles;
}
