#include "analyzer/knowledge/phrase_needs.h"

#include "analyzer/knowledge/libraries.h"

// clang-format off
/* The frameworks' own source files, device names and settings. These may lie inside a path. */
static struct pattern gpu_marks = PATTERN(
    "\\.cuh?\\b|\\bTHC[A-Zu]|\\b(?:ATen|c10)[/\\\\]cuda[/\\\\]|/device:GPU:|/gpu:\\d|\\bGPU_\\d+_bfc"
    "|\\b(?:cuda_(?:blas|call|diagnostics|dnn|driver|event|executor|fft|platform|timer)"
    "|gpu_(?:device|event_mgr|executor|host_allocator|resources))\\.(?:cc|h):"
    "|\\bgpu_memory_utilization\\b|cuda\\.c:\\d|\\[\\[gpu\\b|\\brmm[/:]|\\bRMM failure");

/* People name folders "cuda", modules "gpu_utils" and nodes "gpu01", so these forms are strict. */
static struct pattern gpu_words = PATTERN(
    /* Paths and file names are passed over. */
    "(?<![^\\s'\"(=[])[^\\s'\"(=[/\\\\]*+(?:/|\\\\(?!n))[^\\s'\"[\\]]*+(*SKIP)(*FAIL)"
    "|(?<![\\w-])[\\w-]++\\.(?:py|ipynb|sh)\\b(*SKIP)(*FAIL)"
    /* Names, calls and statuses. */
    "|\\b(?:CUDA|Cuda|GPUs?|[cC]uDNN|CUDNN|Cudnn|cuBLAS|CUBLAS|Cublas|NCCL|NVIDIA|NVML|NVRTC|NVRM|PTX)\\b"
    "|\\b(?:cuda|gpu|cudnn|cublas|nccl|nvml|nvrtc|ptxas)(?= [\\w(/]|:\\d|$)(?<![-.]gpu)"
    "|\\b(?:cu|cuda|cudnn|cublas|nccl|nvml)[A-Z][a-z]|\\b(?:CUDA_ERROR|CUDNN_STATUS|CUBLAS_STATUS)_"
    "|\\b(?:CUDA|Cuda|NVML)\\w*(?:Error|Exception)|\\bnvml: |\\bGPUassert\\b|\\bsm_\\d\\d|\\[TRT\\]|\\bTensorRT\\b"
    "|\\b(?:torch\\.cuda|numba\\.cuda|cupy|cupy_backends|pycuda|pynvml)\\.|\\bnvidia-(?:smi|container)\\b");

/* Packages that do nothing without a GPU. */
static struct pattern gpu_code = PATTERN(
    "(?:^|[/\\\\])torch[/\\\\](?:cuda|backends[/\\\\]cudnn)[/\\\\]"
    "|-packages[/\\\\](?:cupy|cupy_backends|pycuda|pynvml|triton|flash_attn|numba[/\\\\]cuda)[/\\\\.]"
    "|[/\\\\](?:vllm[/\\\\](?:_custom_ops|vllm_flash_attn)|sgl_kernel|deep_gemm|deep_ep|transformer_engine)[/\\\\.]");

static struct pattern framework_words = PATTERN(
    "\\b(?:tensorflow(?:\\.python\\.|[/\\\\](?:core|compiler|stream_executor)[/\\\\])"
    "|XlaRuntimeError|JaxRuntimeError|onnxruntime(?:::|\\.capi)|ONNXRuntimeError|MXNetError"
    "|ResourceExhaustedError|RESOURCE_EXHAUSTED: |Resource exhausted: |NOT_FOUND: |Not found: "
    "|UnknownError|UNKNOWN: |torch\\.OutOfMemoryError)"
    "|\\[\\w+\\.(?:cpp|cu|h)::\\w+::\\d+\\]|: Error Code \\d++: "); /* as TensorRT words an error */

static struct pattern framework_code = PATTERN(
    "-packages[/\\\\](?:tensorflow|keras|tf_keras|jax|jaxlib|onnxruntime|mxnet|tensorrt)[/\\\\]");

/* A folder or a Python file with such a name is not the library. */
#define IS_LAST_IN_PATH "(?![\\w.-]*(?:[/\\\\]|\\.py\\b))"

/* What common/libraries.def lacks: names on Windows, symbols, and the frameworks' own files. */
static struct pattern cuda_library = PATTERN(
    "(?:(?i:lib(?:npp|torch_cuda|c10_cuda)"
    "|(?:cudart|cudnn|cublas|cufft|curand|cusolver|cusparse|nvrtc)64"
    "|cudnn_(?:cnn|ops|adv|graph|engines|heuristic)\\w*(?:\\.dll|\\.so)|nvJitLink|zlibwapi"
    "|providers_cuda|cuDNN library|cublasLt)"
    "|cudnnGet|cudnnCreate|__cudaRegister|__cudaPop|_cuda\\.cpython|3c104cuda|2at4cuda)" IS_LAST_IN_PATH);

/* Compiled extensions with kernels, as Python names them or as their files are called. */
static struct pattern gpu_package = PATTERN(
    "(?:'|importing |-packages[/\\\\])(?:flash_attn\\w*+|xformers|bitsandbytes|triton|sageattention|flashinfer|sgl_kernel"
    "|tensorrt\\w*+|transformer_engine\\w*+|mamba_ssm|deep_gemm|deep_ep|amp_C|\\w+_cuda)\\b"
    "|\\bvllm[./]_\\w*C\\b|vllm_flash_attn|torch_extensions[/\\\\]|\\.so: undefined symbol: _ZNK?(?:3c10|2at|5torch|6caffe2)");

static struct pattern optional_dll = PATTERN("(?i:nvinfer\\w*\\.dll)");

static struct pattern driver_library = PATTERN(
    "(?i:libcuda\\.so|nvcuda\\.dll|libnvidia-ml|nvml\\.dll)" IS_LAST_IN_PATH);

static struct pattern shim_file = PATTERN("libcudnnwatch\\.so");
static struct pattern from_extension = PATTERN("\\bRuntimeError: $"); /* as pybind11 raises it */
static struct pattern only_punctuation = PATTERN("^\\W*$");
// clang-format on

static bool holds(struct pattern *pattern, struct span text)
{
    return pattern_find_in(pattern, text, text.start, NULL);
}

bool names_gpu(struct span text)
{
    return holds(&gpu_words, text) || holds(&gpu_marks, text);
}

bool is_gpu_code(struct span path)
{
    return holds(&gpu_code, path);
}

static bool names_cuda_library(const struct phrase_place *place)
{
    if (holds(&shim_file, place->line))
        return false;
    struct span line = place->line;
    /* A framework works without an optional library, so only an exception counts. */
    if (text_names_library(line.start, line.end, LIBRARY_IS_OPTIONAL) || holds(&optional_dll, line))
        return place->in_exception;
    return text_names_library(line.start, line.end, LIBRARY_IS_OF_TOOLKIT) ||
           holds(&cuda_library, line);
}

static bool ends_line(const struct phrase_place *place)
{
    return holds(&only_punctuation, (struct span){place->words.end, place->line.end});
}

static bool starts_line(const struct phrase_place *place)
{
    return place->message <= place->words.start &&
           holds(&only_punctuation, (struct span){place->message, place->words.start});
}

bool phrase_needs_met(const struct phrase *phrase, const struct phrase_place *place)
{
    unsigned needs = phrase->flags & PHRASE_CONTEXTS;
    return !needs ||
           (needs & PHRASE_GPU && (names_gpu(place->line) || is_gpu_code(place->raised_in))) ||
           (needs & PHRASE_FRAMEWORK &&
            (holds(&framework_words, place->line) || holds(&framework_code, place->raised_in))) ||
           (needs & PHRASE_CUDA_LIBRARY && names_cuda_library(place)) ||
           (needs & PHRASE_DRIVER_LIBRARY && holds(&driver_library, place->line)) ||
           (needs & PHRASE_GPU_PACKAGE && holds(&gpu_package, place->line)) ||
           (needs & PHRASE_EXCEPTION && place->in_exception) ||
           (needs & PHRASE_SHIM && holds(&shim_file, place->line)) ||
           (needs & PHRASE_WHOLE_LINE && starts_line(place) && ends_line(place)) ||
           (needs & PHRASE_LINE_END && ends_line(place) &&
            (!place->in_exception ||
             holds(&from_extension, (struct span){place->line.start, place->words.start})));
}
