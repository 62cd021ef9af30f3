#include "analyzer/readers/log/packages.h"

#include <string.h>

#include "analyzer/knowledge/architectures.h"
#include "analyzer/readers/log/build_cuda.h"
#include "analyzer/readers/log/fields.h"
#include "analyzer/readers/log/hints.h"

/* A keyword's row is a framework's place in its table, or one of these. */
enum {
    CUDNN_PACKAGE = -1,
    BUILD_STRING = -3,    /* conda's for PyTorch, which people quote without the package's name */
    RUNTIME_PACKAGE = -2, /* shows which CUDA is installed beside the framework */
};

// clang-format off
/* What follows a package's name. Group 1 is the version, and any build string of conda's after it. */
static struct pattern version_after_name = PATTERN(
    "\\G(?:(?:-gpu|_gpu|-cu|-base|(?<=a)\\d)[^ =:-]*+)?+"      /* the rest of the name */
    "(?!\\d)[ =:'\"*-]*+(?i:version[ =:'\"*]*+)?v?"
    "(\\d\\d?\\.\\d[^ ]*+(?: ++(?:py|cuda|cpu|gpu)[^ ]*+)?)");

/* "+cu118", "_cuda10.1_", ".post101" or "+cpu", in a name, a version or a build string. */
static struct pattern build_tag = PATTERN("(?<=[-+_. ])(?:cpu|(?:cu(?:da)?|post(?=\\d\\d))(\\d{1,3}+)(?!\\d))");

static struct pattern build_string = PATTERN("(?<![\\w.])py[23]\\.?\\d++_cuda(\\d)[\\d.]*+_cudnn\\d");

/* Such a line names a version that is not the installed one. */
static struct pattern advice = PATTERN(" requires |pip install|or later|deprecated|removed in|pgrade");
// clang-format on

static void add_names(struct matcher *matcher, int row, const char *const *names, size_t most)
{
    for (size_t i = 0; i < most && names[i]; i++)
        matcher_add(matcher, names[i], strlen(names[i]), KEYWORD_PACKAGE, row);
}

void add_package_keywords(struct matcher *matcher)
{
    for (size_t row = 0; row < framework_count; row++)
        add_names(matcher, (int)row, frameworks[row].listed_as, FRAMEWORK_NAMES);
    add_names(matcher, CUDNN_PACKAGE, WORDS("nvidia-cudnn"), SIZE_MAX);
    add_names(matcher, BUILD_STRING, WORDS("_cudnn"), SIZE_MAX);
    add_names(matcher, RUNTIME_PACKAGE,
              WORDS("cudatoolkit", "pytorch-cuda", "cuda-cudart", "nvidia-cuda-runtime"), SIZE_MAX);
}

static void read_build(struct facts *facts, const struct line *line,
                       const struct framework *framework, struct span entry)
{
    struct match tag;
    for (const char *at = entry.start; pattern_find_in(&build_tag, entry, at, &tag);
         at = tag.group[0].end)
        if (tag.group[1].start)
            read_cuda_tag(&facts->output, tag.group[1].start);
        else if (framework->flags & TAGS_CPU_BUILDS)
            keep_line_with(facts, SYMPTOM_CPU_BUILD, line_text(line));
}

static void read_package(struct facts *facts, const struct line *line, const struct hit *hit,
                         struct span version)
{
    struct job_output *output = &facts->output;
    if (hit->row == RUNTIME_PACKAGE) {
        int64_t cuda = cuda_version_of_text(version.start);
        state_build_cuda(output, BUILD_FROM_PACKAGE, cuda, cuda);
        return;
    }
    const char *name = hit->row == CUDNN_PACKAGE ? "cudnn" : frameworks[hit->row].package;
    if (hit->row != CUDNN_PACKAGE)
        read_build(facts, line, &frameworks[hit->row], (struct span){hit->start, version.end});
    if (!output_package(output, name))
        *LIST_PUSH(&facts->arena, &output->packages) =
            (struct setting){name, version_at(&facts->arena, version.start)};
}

const struct framework *read_packages(struct facts *facts, const struct line *line)
{
    const struct framework *framework = NULL;
    bool checked = false;
    EACH_HIT (hit, line, KEYWORD_PACKAGE) {
        struct match match;
        if (hit->row == BUILD_STRING && line_matches(line, &build_string, &match) &&
            !line_matches(line, &advice, NULL)) {
            read_cuda_tag(&facts->output, match.group[1].start);
            framework = framework ?: framework_named("PyTorch");
        }
        if (hit->row == BUILD_STRING ||
            (hit->start > line->text && !strchr(" (,'\"*", hit->start[-1]) &&
             (signed char)hit->start[-1] >= 0) ||
            !line_matches_at(line, hit->end, &version_after_name, &match))
            continue;
        if (!checked && line_matches(line, &advice, NULL))
            break;
        checked = true;
        read_package(facts, line, hit, match.group[1]);
        if (!framework && hit->row >= 0)
            framework = &frameworks[hit->row];
    }
    return framework;
}

bool names_package_folder(const struct line *line)
{
    bool named = false;
    EACH_HIT (hit, line, KEYWORD_PACKAGE)
        named |= *hit->end == '/' || *hit->end == '\\';
    return named;
}
