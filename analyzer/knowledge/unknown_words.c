#include "analyzer/knowledge/unknown_words.h"

#include "analyzer/base/text.h"
#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/knowledge/programs.h"

// clang-format off
#define CLASS(names) "(?:^|: )(?:[\\w.]*\\.)?(?:" names ")Error\\b"

/* Words of today's kernels that name neither CUDA nor the GPU. */
static struct pattern of_kernels = PATTERN(
    "(?<![\\w/-])(?:(?i:sm_?\\d{2,3}a?|compute capability|cutlass|marlin|NVLink|VRAM|KV cache|deep_?gemm|nvcc)"
    "|Ampere|Hopper|Blackwell)(?![\\w/-])");

/* In a library of kernels, these come of a compiled part that is missing or of another version. */
static struct pattern of_python = PATTERN(CLASS("Type|Key|Name|Index|Attribute|UnboundLocal|ModuleNotFound"));

/* Mistakes on the host, whichever device or library they name. */
static struct pattern of_host_code = PATTERN(
    CLASS("Syntax|ZeroDivision|Permission|FileNotFound|Unpickling|Recursion|HTTP|Connection\\w*|Argument|Validation")
    "|^KeyboardInterrupt"
    /* PyTorch's checks of where a tensor is, and of what type */
    "|to be on the same device|on the same device as|found at least two devices|should be the same"
    "|torch\\.cuda\\.\\w+Tensor|CUDA\\w+Type\\b|but (?:got|found) .{0,40}\\bcpu\\b|Expected a 'cuda' device type"
    "|must have its parameters and buffers on|cannot pin |is on (?:cpu|meta|cuda)|Invalid device string"
    "|Expected one of cpu, cuda|indices should be either on cpu|not implemented for '|unrecognized arguments"
    "|Expected a torch\\.device|^(?!.*ASSERT).* should .* at \\S+\\.cu:\\d++$"
    "|is invalid for input of size|must match the size of|shapes cannot be multiplied");

/* The first row that matches stands. */
static struct {
    enum symptom like;
    struct pattern words;
} guesses[] = {
    {SYMPTOM_DNN_ALLOC, PATTERN("(?i)(?<!shared )memory(?!.efficient)|\\bOOM\\b|\\bVRAM|alloc")},
    {SYMPTOM_BAD_CODE, PATTERN("(?i)capabilit|architectur|\\barch\\b|\\bsm_?\\d\\d|Ampere|Hopper|Blackwell|Turing")},
    {SYMPTOM_NO_CUDA, PATTERN("(?i)\\bno (?:\\w+ ){0,2}(?:GPU|CUDA|device)|(?:GPU|CUDA)s? (?:is |are )?(?:not |un)available|driver|NVML")},
    {SYMPTOM_COMPILATION, PATTERN("(?i)^(?:Import|OS|Attribute|Name|Type|ModuleNotFound)Error|compil|build|install|version|\\.so\\b|\\.dll\\b|librar")},
};
// clang-format on

enum symptom unknown_error_reads_like(const char *message, const char *raised_in)
{
    bool in_kernels = programs_with(programs_of_file(raised_in), ONLY_KERNELS);
    bool of_gpu = names_gpu(span_of(message)) || pattern_find(&of_kernels, message, NULL) ||
                  programs_with(programs_of_message(message), ONLY_KERNELS) ||
                  is_gpu_code(span_of(raised_in));
    if (pattern_find(&of_host_code, message, NULL) ||
        (!in_kernels && (!of_gpu || pattern_find(&of_python, message, NULL))))
        return SYMPTOM_HARMLESS;
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (pattern_find(&guesses[i].words, message, NULL))
            return guesses[i].like;
    return SYMPTOM_INVALID_VALUE;
}
