#include "analyzer/readers/log/hints.h"

#include "analyzer/readers/log/fields.h"

static struct pattern libdevice = PATTERN("(libdevice)");
/* libcudnn.so.8, cublas64_11.dll */
static struct pattern library_file = PATTERN("(?<![\\w-])([\\w-]++\\.(?:so|dll)\\b(?:\\.\\d+)*)");
/* Loaded runtime CuDNN library: 8.0.5 but source was compiled with: 8.1.0. */
static struct pattern wanted_cudnn =
    PATTERN("^(?=.*(?i:cudnn)).*?source was compiled with: (\\d+(?:\\.\\d+)*)");

static const char *copy_field(struct arena *arena, struct pattern *pattern, struct span line)
{
    struct match match;
    return pattern_find_in(pattern, line, line.start, &match) ? copy_span(arena, match.group[1])
                                                              : NULL;
}

void keep_line_with(struct facts *facts, enum symptom symptom, struct span line)
{
    struct job_output *output = &facts->output;
    struct arena *arena = &facts->arena;
    bool is_first = !output->line_with[symptom];
    if (is_first)
        output->line_with[symptom] = quote_of(arena, line);
    if (symptom == SYMPTOM_LIBRARY_MISSING && !output->missing_library) {
        const char *bitcode = copy_field(arena, &libdevice, line);
        output->missing_library = bitcode ? bitcode : copy_field(arena, &library_file, line);
    } else if (symptom == SYMPTOM_LIBRARY_VERSION && is_first) {
        output->wanted_cudnn = copy_field(arena, &wanted_cudnn, line);
    }
}

void copy_hints(struct facts *facts, const struct job_output *from)
{
    struct job_output *output = &facts->output;
    for (enum symptom symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
        if (!output->line_with[symptom])
            output->line_with[symptom] = arena_strdup(&facts->arena, from->line_with[symptom]);
    if (!output->missing_library)
        output->missing_library = arena_strdup(&facts->arena, from->missing_library);
    if (!output->wanted_cudnn)
        output->wanted_cudnn = arena_strdup(&facts->arena, from->wanted_cudnn);
}
