#include "analyzer/knowledge/unknown_words.h"

#include "analyzer/base/text.h"
#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/knowledge/programs.h"

// clang-format off
/* Mistakes in Python, whichever device or library they name. */
static struct pattern of_host_code = PATTERN(
    "(?:^|: )(?:[\\w.]*\\.)?(?:Type|Key|Name|Index|Attribute|Syntax|UnboundLocal|ZeroDivision|Permission|FileNotFound"
    "|ModuleNotFound|Unpickling|Recursion|HTTP|Connection\\w*|Timeout|Argument|Validation)Error\\b|^KeyboardInterrupt"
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
    {SYMPTOM_DNN_ALLOC, PATTERN("(?i)(?<!shared )memory|\\bOOM\\b|\\bVRAM|alloc")},
    {SYMPTOM_BAD_CODE, PATTERN("(?i)capabilit|architectur|\\barch\\b|\\bsm_?\\d\\d|Ampere|Hopper|Blackwell|Turing")},
    {SYMPTOM_NO_CUDA, PATTERN("(?i)\\bno (?:\\w+ ){0,2}(?:GPU|CUDA|device)|(?:GPU|CUDA)s? (?:is |are )?(?:not |un)available|driver|NVML")},
    {SYMPTOM_COMPILATION, PATTERN("(?i)^(?:Import|OS)Error|compil|build|install|version|\\.so\\b|\\.dll\\b|librar")},
};
// clang-format on

enum symptom unknown_error_reads_like(const char *message, const char *raised_in)
{
    program_set involved = programs_of_message(message) | programs_of_file(raised_in);
    bool of_gpu = names_gpu(span_of(message)) || programs_with(involved, ONLY_KERNELS) ||
                  is_gpu_code(span_of(raised_in));
    if (!of_gpu || pattern_find(&of_host_code, message, NULL))
        return SYMPTOM_HARMLESS;
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (pattern_find(&guesses[i].words, message, NULL))
            return guesses[i].like;
    return SYMPTOM_INVALID_VALUE;
}
