#include "analyzer/readers/log/cudnn_log.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

// clang-format off
static struct pattern heading = PATTERN("^.! CuDNN \\(v[^)]*+\\) function ([^(]*+)");

enum {
    ROLE = 1, IS_TENSOR, GROUPS, DTYPE, DIMS
};
static struct pattern argument = PATTERN(
    "^.! *+(?:(\\w*)Desc: type=(\\w*(?:Tensor|Filter)Descriptor)?"
    "|groupCount:.*?val=(\\d+)"
    "|dataType:.*?val=CUDNN_DATA_(\\w+)"
    "|dimA:.*?val=\\[([\\d,]*+))");

static struct pattern reason = PATTERN("Reason: *+(.*)");
/* Frameworks try plans until one is accepted, and each refusal is logged as an error. */
static struct pattern probing_call = PATTERN("Finalize|WorkspaceSize|Find");
// clang-format on

void add_cudnn_log_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_CUDNN_LOG,
                    WORDS("! CuDNN (v", "Desc: type=", "dimA: type=", "dataType: type=",
                          "groupCount: type=", "; Reason: ", "type=cudnnStatus_t"));
}

bool is_cudnn_log(const struct line *line)
{
    return line->keywords & KEYWORD_CUDNN_LOG && *line->text && strchr("IWEiwe", *line->text) &&
           line->text[1] == '!';
}

static void read_heading(struct cudnn_call *call, const struct line *line)
{
    struct match match;
    if (!line_matches(line, &heading, &match))
        return;
    char name[sizeof call->name];
    copy_text(name, sizeof name, match.group[1]);
    /* An error's entry follows that of its call, which has the shapes. */
    if (*line->text == 'I' || !text_equals(call->name, name))
        *call = (struct cudnn_call){.groups = UNKNOWN};
    memcpy(call->name, name, sizeof name);
}

static const char *dtype_named(const char *name)
{
    static const char *const names[][2] = {
        {"FLOAT", "float32"}, {"DOUBLE", "float64"}, {"HALF", "float16"}, {"BFLOAT16", "bfloat16"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(name, names[i][0]))
            return names[i][1];
    return NULL;
}

static void read_dims(struct logged_tensor *tensor, struct span list)
{
    tensor->rank = 0;
    for (const char *at = list.start; at < list.end && tensor->rank < COUNT_OF(tensor->dims);
         at = strchrnul(at, ',') + 1)
        tensor->dims[tensor->rank++] = number_at(at) % INT32_MAX;
}

static void read_argument(struct cudnn_call *call, const struct line *line)
{
    struct match match;
    if (!line_matches(line, &argument, &match))
        return;
    if (match.group[ROLE].start) {
        call->in_tensor =
            match.group[IS_TENSOR].start && call->tensor_count < COUNT_OF(call->tensors);
        if (call->in_tensor)
            copy_text(call->tensors[call->tensor_count++].role, sizeof call->tensors->role,
                      match.group[ROLE]);
    } else if (match.group[GROUPS].start) {
        int64_t groups = number_at(match.group[GROUPS].start);
        call->groups = groups < INT32_MAX ? groups : UNKNOWN;
    } else if (call->in_tensor && match.group[DTYPE].start) {
        call->tensors[call->tensor_count - 1].dtype = dtype_named(match.group[DTYPE].start);
    } else if (call->in_tensor) {
        read_dims(&call->tensors[call->tensor_count - 1], match.group[DIMS]);
    }
}

bool read_cudnn_log(struct cudnn_call *call, struct status_cache *cache, struct line *line,
                    struct parsed_error *error)
{
    line->unrepeatable = true;
    if (!(line->keywords & KEYWORD_STATUS))
        line->layout.sort = LAID_OUT_AS_CUDNN_ENTRY;
    if (strchr("IWE", *line->text)) {
        read_heading(call, line);
        return false;
    }
    if (!(line->keywords & KEYWORD_STATUS)) {
        read_argument(call, line);
        return false;
    }
    *error = (struct parsed_error){.code = UNKNOWN};
    if (!find_named_status(cache, line, line->end, error))
        return false;
    bool probing =
        error->symptom == SYMPTOM_NOT_SUPPORTED || pattern_find(&probing_call, call->name, NULL);
    error->severity = *line->text == 'e' && !probing ? SEVERITY_ERROR : SEVERITY_WARNING;
    memcpy(error->call, call->name, sizeof error->call);
    return true;
}

const char *cudnn_log_reason(struct arena *arena, const struct line *line)
{
    struct match match;
    return line_matches(line, &reason, &match) ? quote_of(arena, match.group[1]) : NULL;
}

struct shapes cudnn_log_shapes(struct arena *arena, const struct cudnn_call *call)
{
    struct shapes shapes = shapes_unknown();
    if (!call)
        return shapes;
    shapes.convolution.groups = call->groups;
    for (size_t i = 0; i < call->tensor_count; i++) {
        struct tensor *tensor = LIST_PUSH(arena, &shapes.tensors);
        tensor->role = arena_strdup(arena, call->tensors[i].role);
        tensor->dtype = call->tensors[i].dtype;
        for (size_t j = 0; j < call->tensors[i].rank; j++)
            *LIST_PUSH(arena, &tensor->dims) = call->tensors[i].dims[j];
    }
    return shapes;
}
