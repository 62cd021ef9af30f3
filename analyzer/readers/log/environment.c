#include "analyzer/readers/log/environment.h"

#include <string.h>

#include "analyzer/knowledge/architectures.h"
#include "analyzer/readers/log/build_cuda.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/hints.h"

enum field {
    BUILD_CUDA,
    OPENED_RUNTIME,
    BUILD_TIME,
    BUILT_BY_2019,
    TOOLKIT_CUDA,
    DRIVER,
    DRIVER_CUDA,
    CUDNN,
    BUILD_CODE,
    VISIBLE_DEVICES,
    WINDOWS,
};

static const struct {
    const char *label;
    enum field field;
} labels[] = {
    {"CUDA used to build PyTorch", BUILD_CUDA},
    {"torch.version.cuda", BUILD_CUDA},
    {"- CUDA Runtime ", BUILD_CUDA}, /* torch.__config__.show() */
    {"CUDA Build Version", BUILD_CUDA},
    {"Runtime API Version", BUILD_CUDA}, /* Paddle */
    {"CUDA-version", BUILD_CUDA},        /* Darknet */
    {"PyTorch has CUDA Version=", BUILD_CUDA},
    {"opened dynamic library libcudart.so.", OPENED_RUNTIME},
    {"opened dynamic library cudart64_", OPENED_RUNTIME},
    {"opened CUDA library libcublas.so.", OPENED_RUNTIME},
    {"opened CUDA library cublas64_", OPENED_RUNTIME},
    {"conda-bld/pytorch_", BUILD_TIME},
    {"conda-bld\\pytorch_", BUILD_TIME},
    {"(see above for traceback)", BUILT_BY_2019}, /* TensorFlow up to 1.13 */
    {"CUDA runtime version", TOOLKIT_CUDA},
    {"Cuda compilation tools, release", TOOLKIT_CUDA},
    {"CUDA/cuDNN version", TOOLKIT_CUDA},
    {"driver version", DRIVER},
    {"Kernel Module ", DRIVER},
    {"kernel reported version is", DRIVER},
    {"CUDA Version", DRIVER_CUDA},
    {"Driver API Version", DRIVER_CUDA},
    {"too old (found version", DRIVER_CUDA},
    {"cuDNN version", CUDNN},
    {"Loaded runtime CuDNN library", CUDNN},
    {"supports CUDA capabilities", BUILD_CODE},
    {"CUDA_VISIBLE_DEVICES", VISIBLE_DEVICES},
    {"Microsoft Windows", WINDOWS},
    {"OS: Windows", WINDOWS},
    {".dll'", WINDOWS},
    {".dll.", WINDOWS},
    {".dll ", WINDOWS},
    {".dll\"", WINDOWS},
    {"WinError", WINDOWS},
    {"\\aten\\", WINDOWS},
    {":\\Users\\", WINDOWS},
};

// clang-format off
/* These start where a label ends. */
static struct pattern value_field = PATTERN("\\G[ :='\"*v]*+()");
static struct pattern milliseconds = PATTERN("\\G(\\d{13})(?!\\d)");
static struct pattern architecture = PATTERN("\\G[ :]*+((?:sm|compute)_[^ .]*+)");

/* As a shell or os.environ sets it: empty, in quotes, or bare. */
#define DEVICES "(?:\\d|-1|GPU-|MIG-|NoDevFiles)"
static struct pattern device_list = PATTERN(
    "\\G(?|=\\[?()(?:[ \\];]|$)"
    "|['\"\\] ]*+[=:] *+[\"'](" DEVICES "[^\"']{0,250}+|)(?:[\"']|$)"
    "|['\"\\] ]*+[=:] *+\\[?(" DEVICES "[^ \\];]{0,250}+)(?:[ \\];]|$))");
static struct pattern advice = PATTERN("i\\.e\\.|e\\.g\\.|setting|Try ");

static struct pattern smi_driver_row = PATTERN("^Driver Version *+: \\d");
static struct pattern names_driver = PATTERN("river|NVIDIA-SMI");
// clang-format on

void add_environment_keywords(struct matcher *matcher)
{
    for (size_t row = 0; row < COUNT_OF(labels); row++)
        matcher_add(matcher, labels[row].label, strlen(labels[row].label), KEYWORD_SETUP, (int)row);
}

/* "11.8", or 11080 as the API gives it. */
static int64_t cuda_at(const char *text)
{
    int64_t number = number_at(text);
    return number >= 5000 && number < 30000 ? number / 10 * 10 : cuda_version_of_text(text);
}

/* libcudart.so.10.1 and cudart64_101.dll; from 11 on the name gives only the major version. */
static void read_runtime_name(struct job_output *output, const char *value)
{
    int64_t number = number_at(value);
    int64_t cuda = number >= 70 && number < 200 ? number / 10 * 1000 + number % 10 * 10
                                                : cuda_version_of_text(value);
    if (cuda >= 11000)
        state_build_major(output, cuda / 1000);
    else
        state_build_cuda(output, BUILD_STATED, cuda, cuda);
}

static void read_build_code(struct facts *facts, const struct line *line, const char *at)
{
    struct code_group *code = &facts->output.build_code;
    if (code->images.count)
        return;
    for (struct match match; line_matches_at(line, at, &architecture, &match);
         at = match.group[0].end) {
        char name[16];
        copy_text(name, sizeof name, match.group[1]);
        if (capability_of_text(name) != UNKNOWN)
            *LIST_PUSH(&facts->arena, &code->images) = (struct code_image){
                .architecture = (int)capability_of_text(name), .ptx = *name == 'c'};
    }
}

static void read_visible_devices(struct environment_parser *parser, struct facts *facts,
                                 const struct line *line, const char *at)
{
    struct match match;
    if (!line->exception && line_matches_at(line, at, &device_list, &match) &&
        !line_matches(line, &advice, NULL) && ++parser->settings_read <= MOST_OF_A_KIND)
        facts->output.visible_devices = copy_span(&facts->arena, match.group[1]);
}

static void read_driver(struct facts *facts, const char *value)
{
    int64_t major = number_at(value);
    if (major < 300 || major > 999)
        return;
    struct host *host = facts_host(facts, NULL);
    if (!host->driver_version)
        host->driver_version = version_at(&facts->arena, value);
}

static void read_value(struct environment_parser *parser, struct facts *facts,
                       const struct line *line, const struct hit *hit)
{
    struct job_output *output = &facts->output;
    struct match match;
    if (!line_matches_at(line, hit->end, &value_field, &match))
        return;
    const char *value = match.group[1].start;
    int64_t cuda = cuda_at(value);
    switch (labels[hit->row].field) {
    case BUILD_CUDA:
        state_build_cuda(output, BUILD_STATED, cuda, cuda);
        if (text_starts_with(value, "None"))
            keep_line_with(facts, SYMPTOM_CPU_BUILD, line_text(line));
        break;
    case OPENED_RUNTIME:
        read_runtime_name(output, value);
        break;
    case BUILD_TIME:
        if (line_matches_at(line, hit->end, &milliseconds, NULL))
            output->built_at = number_at(value) / 1000;
        break;
    case BUILT_BY_2019:
        output->built_at = 1546300800;
        break;
    case TOOLKIT_CUDA:
        output->toolkit_cuda = cuda > 0 ? cuda : output->toolkit_cuda;
        break;
    case DRIVER:
        read_driver(facts, value);
        parser->driver_line = line_matches(line, &smi_driver_row, NULL) ? line->number : 0;
        break;
    case DRIVER_CUDA:
        /* Alone, "CUDA version" is what people call their toolkit. */
        if (cuda > 0 && (line_matches(line, &names_driver, NULL) ||
                         (parser->driver_line && line->number == parser->driver_line + 1)))
            facts_host(facts, NULL)->driver_cuda_version = cuda;
        else if (cuda > 0 && !output->toolkit_cuda && !strstr(line->text, "PyTorch"))
            output->toolkit_cuda = cuda;
        break;
    case CUDNN:
        if (!output->cudnn_version)
            output->cudnn_version = version_at(&facts->arena, value);
        break;
    case BUILD_CODE:
        read_build_code(facts, line, hit->end);
        break;
    case VISIBLE_DEVICES:
        read_visible_devices(parser, facts, line, hit->end);
        break;
    case WINDOWS:
        output->windows = true;
        break;
    }
}

void read_environment(struct environment_parser *parser, struct facts *facts,
                      const struct line *line)
{
    EACH_HIT (hit, line, KEYWORD_SETUP)
        read_value(parser, facts, line, hit);
}
