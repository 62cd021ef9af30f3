/* The words that tie a common phrase to the GPU. */
#include <string.h>

#include "analyzer/knowledge/phrases.h"

static bool holds_any(const char *line, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(line, *words))
            return true;
    return false;
}

/* Not as part of a folder's name: people call their environments "cuda" and their nodes "gpu01". */
static bool names_gpu(const char *line)
{
    static const char *const words[] = {"cuda", "gpu", "cudnn", "cublas", "nccl", "THC", NULL};
    static const char *const calls[] = {"cuInit", "cuMem", "cuCtx", "cuDevice", "cuLaunch", NULL};
    for (const char *const *word = words; *word; word++)
        for (const char *at = line; (at = strcasestr(at, *word)); at++) {
            const char *end = at + strlen(*word);
            bool in_word = *end >= 'a' && *end <= 'z' && **word == 'T';
            if (!strchr("/\\", end[strcspn(end, "/\\ ")]) || !end[strcspn(end, "/\\ ")])
                if (!in_word && !(**word == 'g' && *end >= '0' && *end <= '9'))
                    return true;
        }
    return holds_any(line, calls) || strstr(line, ".cu:");
}

bool phrase_guard_holds(enum phrase_guard guard, const char *line, bool raised)
{
    static const char *const driver[] = {"libcuda.so", "nvcuda.dll", "libnvidia-ml", "nvml.dll",
                                         NULL};
    static const char *const libraries[] = {
        "libcudart",     "cudart64",    "libcudnn",       "cudnn64",       "cudnn_cnn",
        "cudnn_ops",     "cudnn_adv",   "cudnn_graph",    "cudnn_engines", "cudnn_heuristic",
        "cudnnGet",      "cudnnCreate", "libcublas",      "cublas64",      "cublasLt",
        "libcufft",      "cufft64",     "libcurand",      "curand64",      "libcusolver",
        "cusolver64",    "libcusparse", "cusparse64",     "libnvrtc",      "nvrtc64",
        "nvJitLink",     "libnccl",     "zlibwapi",       "libnvToolsExt", "providers_cuda",
        "libtorch_cuda", "libc10_cuda", "__cudaRegister", "__cudaPop",     "libnpp",
        "_cuda.cpython", "3c104cuda",   "2at4cuda",       "libnvjpeg",     "cuDNN library",
        "libcutensor",   NULL};
    /* TensorFlow looks for these at every start, and works without them. */
    static const char *const optional[] = {"nvinfer", "libcupti", NULL};
    bool names_shim = guard != GUARD_NONE && strstr(line, "libcudnnwatch.so");
    switch (guard) {
    case GUARD_GPU_WORD:
        return names_gpu(line);
    case GUARD_DRIVER_LIBRARY:
        return holds_any(line, driver);
    case GUARD_SHIM:
        return names_shim;
    case GUARD_CUDA_LIBRARY:
        if (names_shim) /* whose name starts as cuDNN's does */
            return false;
        return holds_any(line, optional) ? raised : holds_any(line, libraries);
    default:
        return true;
    }
}
