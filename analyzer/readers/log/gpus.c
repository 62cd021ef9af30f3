#include "analyzer/readers/log/gpus.h"

#include <string.h>

#include "analyzer/knowledge/architectures.h"
#include "analyzer/readers/log/fields.h"

enum {
    MOST_GPUS = 64,
    LONGEST_HOLDER_NAME = 64,
};

// clang-format off
/* Groups 1 and 2 are TensorFlow 1's major and minor version; group 3 is "8.6" or "sm_86"; 4 and 5 are xformers'. */
static struct pattern capability_field = PATTERN(
    "(?i)major: *+([2-9]|1\\d|2[0-4])\\b.{0,40}?minor: *+(\\d)"
    "|(?:compute capability:|computeCapability:|with CUDA capability|is of cuda capability|Device \\d++: [^,]++, compute capability) ++(.)"
    "|your GPU has capability \\((\\d\\d?), (\\d)\\)");
static struct pattern advice = PATTERN("e\\.g\\.|such as|only supp|or newer|or later");
static struct pattern model_suffix = PATTERN("^(?: Ti)?(?: SUPER)?(?: Laptop GPU)?");

/* collect_env and nvidia-smi -L give "GPU 0: NAME". */
static struct pattern listed_gpu = PATTERN("(?:^|GPU models and configuration: *)GPU (\\d+):");
static struct pattern whole_list = PATTERN("\\(UUID|configuration:");

/* TensorFlow 1 says what was free before it took its share. */
static struct pattern total_memory = PATTERN("^(?:Total memory|totalMemory): *(\\d)");
static struct pattern free_memory = PATTERN("^(?:Free memory|totalMemory: .*freeMemory): *(\\d)");

/* |   0  NVIDIA A100-SXM4-80GB  On | 00000000:07:00.0 Off |    0 |   (index, ECC errors) */
static struct pattern smi_gpu = PATTERN("^\\| *+(\\d++)[^|]*+\\|[^|:]*+:[^|]*+\\| *+(\\d)?");
/* | N/A  41C  P0  60W / 400W |  7983MiB / 81920MiB |  0%  Default |   (used, total) */
static struct pattern smi_memory = PATTERN("^\\|[^|]*+\\| *+(\\d)?[^|]*?MiB / *+(\\d)?[^|]*+\\|");
static struct pattern smi_processes = PATTERN("^\\| *+Processes:");
/* |    0   N/A  N/A     20417      C   python      7980MiB |   (index, PID, name, used) */
static struct pattern smi_holder = PATTERN(
    "^\\| *+(\\d++)(?: ++(?:\\d++|N/A)(?= ++(?:\\d|N/A)))*+ ++(\\d++) ++\\S++ ++(\\S++)(?:.*? (\\d++)MiB)?");
// clang-format on

void add_gpu_keywords(struct matcher *matcher)
{
    matcher_add_all(
        matcher, KEYWORD_GPU,
        WORDS("GeForce", "NVIDIA ", "Tesla", "Quadro", "TITAN", "RTX 2", "RTX 3", "RTX 4", "RTX 5",
              "RTX A", "RTX20", "RTX30", "RTX40", "RTX50", "GTX 1", "GTX 9", "GTX 7", "GTX10",
              " A100", " A800", " V100", " H100", " H200", " H800", " P100", " B200", "Jetson",
              "Xavier", "GRID K", "GTX 6", "GTX 2", "GTX 3", "GTX 4", "GTX20", "GTX30", " GT 5",
              " GT 6", " GT 7", " GT 1", "GTX 5", "RTX-2", "RTX-3", "RTX-4", "RTX-5", "RTX PRO",
              "GTX16", "050ti", "060ti", "070ti", "080ti", "090ti", "660ti", "50 ti", "60 ti",
              "70 ti", "80 ti", "90 ti", "0 super", "0super", "4090D", "5090D", "090 GPU",
              "GPU has capability", "compute capability ", "GPU 0:", "GPU 1:",
              "compute capability: ", "computeCapability: ", "CUDA capability sm_",
              "of cuda capability", "major: ", "Free memory: ", "freeMemory: ", "Total memory: "));
    matcher_add_all(matcher, KEYWORD_SMI,
                    WORDS("NVIDIA-SMI", "MiB /", "Processes:", "Persistence-M"));
}

/* NULL past the limit. With no index, a GPU is known by its architecture. */
static struct gpu *gpu_of(struct gpu_parser *parser, struct line *line, int64_t index,
                          int64_t capability)
{
    LIST_EACH (gpu, &parser->snapshot.gpus)
        if (index != UNKNOWN && gpu->index != UNKNOWN ? gpu->index == index
                                                      : gpu->compute_capability == capability) {
            gpu->index = index != UNKNOWN ? index : gpu->index;
            return gpu;
        }
    if (parser->snapshot.gpus.count >= MOST_GPUS) {
        line->limit_passed = "it names more than 64 GPUs";
        return NULL;
    }
    struct gpu *gpu = facts_add_gpu(parser->facts, &parser->snapshot);
    gpu->index = index;
    gpu->compute_capability = capability;
    return gpu;
}

static int64_t stated_capability(const struct line *line)
{
    struct match match;
    if (!line_matches(line, &capability_field, &match))
        return UNKNOWN;
    if (match.group[4].start)
        return number_at(match.group[4].start) * 10 + number_at(match.group[5].start);
    return match.group[3].start
               ? capability_of_text(match.group[3].start)
               : number_at(match.group[1].start) * 10 + (*match.group[2].start - '0');
}

/* A model's name in a path or a host's name says nothing of this GPU, nor does one in advice. */
static int64_t find_model(const struct line *line, struct span *name)
{
    size_t length = 0;
    struct match suffix;
    int64_t capability = find_gpu_name(line->text, &name->start, &length);
    if (capability == UNKNOWN ||
        (name->start > line->text && !strchr(" ('\":=[,*", name->start[-1]) &&
         (signed char)name->start[-1] >= 0) ||
        line_matches(line, &advice, NULL) ||
        !pattern_find(&model_suffix, name->start + length, &suffix))
        return UNKNOWN;
    name->end = suffix.group[0].end;
    return capability;
}

static void name_gpu(struct gpu_parser *parser, struct line *line, int64_t index)
{
    struct span name = {0};
    int64_t of_model = find_model(line, &name), stated = stated_capability(line);
    int64_t capability = stated != UNKNOWN ? stated : of_model;
    if (capability == UNKNOWN && index == UNKNOWN)
        return;
    struct gpu *gpu = parser->latest = gpu_of(parser, line, index, capability);
    if (!gpu)
        return;
    if (stated != UNKNOWN || gpu->compute_capability == UNKNOWN)
        gpu->compute_capability = capability;
    if (!gpu->name && of_model != UNKNOWN)
        gpu->name = copy_span(&parser->facts->arena, name);
}

static void read_holder(struct gpu_parser *parser, const struct match *row)
{
    struct arena *arena = &parser->facts->arena;
    size_t length = span_length(row->group[3]);
    LIST_EACH (gpu, &parser->snapshot.gpus) {
        if (gpu->index != number_at(row->group[1].start) || gpu->holders.count >= MOST_OF_A_KIND ||
            ++parser->holders_read > MOST_OF_A_KIND * MOST_GPUS)
            continue;
        *LIST_PUSH(arena, &gpu->holders) = (struct gpu_holder){
            .pid = number_at(row->group[2].start),
            .used_bytes = bytes_at(row->group[4].start),
            .name = arena_strndup(arena, row->group[3].start,
                                  length < LONGEST_HOLDER_NAME ? length : LONGEST_HOLDER_NAME)};
    }
}

static void read_smi_row(struct gpu_parser *parser, struct line *line)
{
    struct match row;
    if (line_matches(line, &smi_processes, NULL)) {
        parser->in_smi_processes = true;
        parser->facts->output.gpus_installed = parser->smi_rows;
    } else if (parser->in_smi_processes) {
        if (line_matches(line, &smi_holder, &row))
            read_holder(parser, &row);
    } else if (line_matches(line, &smi_memory, &row)) {
        int64_t used = bytes_at(row.group[1].start), total = bytes_at(row.group[2].start);
        if (parser->latest && used != UNKNOWN && total >= used) {
            parser->latest->total_bytes = total;
            parser->latest->free_bytes = total - used;
        }
        parser->latest = NULL; /* rows of MIG instances follow */
    } else if (line_matches(line, &smi_gpu, &row)) {
        name_gpu(parser, line, number_at(row.group[1].start));
        parser->smi_rows++;
        if (parser->latest) {
            parser->latest->uncorrected_ecc_errors = number_at(row.group[2].start);
            parser->latest->holders.count = 0;
        }
    }
}

static void read_smi_line(struct gpu_parser *parser, struct line *line)
{
    bool heading = strstr(line->text, "NVIDIA-SMI");
    parser->in_smi_processes &= parser->in_smi && !heading;
    parser->smi_rows = heading ? 0 : parser->smi_rows;
    parser->in_smi = true;
    line_follow(line, 2);
    read_smi_row(parser, line);
}

static void read_mention(struct gpu_parser *parser, struct line *line)
{
    struct job_output *output = &parser->facts->output;
    int64_t index = number_at(field_in(&listed_gpu, line->text));
    struct span name;
    if (index != UNKNOWN && find_model(line, &name) == UNKNOWN && !strstr(line->text, "NVIDIA"))
        index = UNKNOWN;
    name_gpu(parser, line, index);
    /* A single "GPU 0" may be all that someone cared to mention. */
    if (index != UNKNOWN && index < MOST_GPUS && index >= output->gpus_installed &&
        (index > 0 || line_matches(line, &whole_list, NULL)))
        output->gpus_installed = index + 1;

    const char *total = field_in(&total_memory, line->text);
    const char *unused = field_in(&free_memory, line->text);
    if (parser->latest && total)
        parser->latest->total_bytes = bytes_at(total);
    if (parser->latest && unused)
        parser->latest->free_bytes = bytes_at(unused);
}

void read_gpus(struct gpu_parser *parser, struct line *line)
{
    bool in_table = *line->text == '|' || *line->text == '+';
    if (in_table && (parser->in_smi || line->keywords & (KEYWORD_SMI | KEYWORD_GPU))) {
        read_smi_line(parser, line);
        return;
    }
    parser->in_smi &= !*line->text;
    if (line->keywords & KEYWORD_GPU)
        read_mention(parser, line);
}

struct gpu_parser start_gpus(struct facts *facts)
{
    struct gpu_parser parser = {.facts = facts};
    LIST_EACH (host, &facts->hosts)
        if (!(*host)->name && (*host)->snapshots.count)
            parser.snapshot = (*host)->snapshots.items[0];
    return parser;
}

void finish_gpus(struct gpu_parser *parser)
{
    if (!parser->snapshot.gpus.count)
        return;
    parser->snapshot.time = UNKNOWN;
    struct host *host = facts_host(parser->facts, NULL);
    host->snapshots.count = 0;
    *LIST_PUSH(&parser->facts->arena, &host->snapshots) = parser->snapshot;
}
