#include "analyzer/readers/log/errors.h"

#include <string.h>

#include "analyzer/knowledge/phrase_needs.h"
#include "analyzer/readers/log/mentions.h"
#include "analyzer/readers/log/prefix.h"

/* TensorFlow and NCCL log as a warning what they then fail of. */
static struct pattern fatal_warning =
    PATTERN("OP_REQUIRES failed|op_kernel\\.cc:|\\) ran out of memory|NCCL WARN");
static struct pattern uncaught = PATTERN("what\\(\\):|Check failed|terminated with exception");
/* DataParallel and data loaders raise the same class again, with the original further down. */
static struct pattern wrapper =
    PATTERN("^[\\w.]++: Caught \\w++ in (?:replica|DataLoader|pin memory)[^:]*+$");
/* Quicker to refuse than the patterns of numbered statuses and of products, which it covers. */
static struct pattern may_name_cuda = PATTERN("[cC][uU]|GPUassert|ptxas|RT|Error Code");
static struct pattern cuda_product =
    PATTERN("(?<![\\w/\\\\])(?:(?:CUDA|Cuda|CUDNN|CUBLAS) "
            "|Error Code \\d++: "
            "|[cC]uDNN|cuBLAS|cuFFT|ptxas|NVRTC|\\[TRT\\]|\\[TensorRT|GGML_ASSERT\\(.*?cuda)"
            "(?![\\w-]*(?:[/\\\\]|\\.py\\b))");

void add_phrase_keywords(struct matcher *matcher)
{
    for (size_t row = 0; row < phrase_count; row++)
        matcher_add(matcher, phrases[row].words, phrase_length(&phrases[row]), KEYWORD_PHRASE,
                    (int)row);
}

static bool is_hint(const struct phrase *phrase)
{
    return !phrase->status && symptom_has(phrase->symptom, IS_HINT);
}

/* From a harmless phrase on, the line is advice or comment, whatever failure it names. */
static const char *end_of_message(const struct line *line)
{
    const char *end = line->end;
    EACH_HIT (hit, line, KEYWORD_PHRASE)
        end = phrases[hit->row].symptom == SYMPTOM_HARMLESS && hit->start < end ? hit->start : end;
    return end;
}

static void add_hint(struct line_errors *errors, enum symptom hint)
{
    for (size_t i = 0; i < errors->hint_count; i++)
        if (errors->hints[i] == hint)
            return;
    if (errors->hint_count < LINE_HINTS)
        errors->hints[errors->hint_count++] = hint;
}

/* Collects the line's hints, and gives the phrase that describes it. */
static const struct hit *find_phrase(const struct line *line, const char *end,
                                     const struct traceback_context *traceback,
                                     struct line_errors *errors)
{
    struct phrase_place place = {.line = {line->whole, line->end},
                                 .message = line->text,
                                 .in_exception = line->exception,
                                 .raised_in = traceback->raised_in};
    const struct hit *best = NULL;
    int refused = -1; /* a hostile line may repeat one phrase hundreds of times */
    EACH_HIT (hit, line, KEYWORD_PHRASE) {
        const struct phrase *phrase = &phrases[hit->row];
        bool outranked = best && hit->row >= best->row;
        if (hit->end > end || hit->row == refused || (outranked && !is_hint(phrase)))
            continue;
        place.words = (struct span){hit->start, hit->end};
        if (!phrase_needs_met(phrase, &place)) {
            refused = hit->row;
            continue;
        }
        if (is_hint(phrase))
            add_hint(errors, phrase->symptom);
        /* A line about the host's memory, or about a mere shortage, is about nothing else. */
        if (!outranked && (!is_hint(phrase) || phrase->symptom == SYMPTOM_HOST_KILLED ||
                           phrase->symptom == SYMPTOM_MEMORY_PRESSURE))
            best = hit;
    }
    return best;
}

static void set_severity(struct line_errors *errors, const struct line *line, bool ends_traceback,
                         bool notice)
{
    enum severity stated = SEVERITY_ERROR, *severity = &errors->error.severity;
    bool is_stated = severity_before(line, errors->error.at, &stated);
    bool raised = line->exception && line->exception <= errors->error.at;
    if (stated == SEVERITY_WARNING && !(raised && ends_traceback)) {
        *severity = line_matches(line, &fatal_warning, NULL) ? SEVERITY_ERROR : SEVERITY_WARNING;
    } else if (raised || stated == SEVERITY_RAISED || line_matches(line, &uncaught, NULL)) {
        *severity = SEVERITY_RAISED;
    } else if (notice || (!is_stated && line->in_warning)) {
        *severity = SEVERITY_WARNING;
    } else {
        /* Whatever ends a traceback was raised, however its class is named. */
        *severity = !is_stated && ends_traceback ? SEVERITY_RAISED : SEVERITY_ERROR;
        errors->severity_assumed = !is_stated && !ends_traceback;
    }
}

static bool is_error_about_cuda(const struct line *line)
{
    enum severity severity;
    if (!line_matches(line, &cuda_product, NULL))
        return false;
    return severity_before(line, line->end, &severity) ? severity != SEVERITY_WARNING
                                                       : line->exception != NULL;
}

/* Chooses between the line's phrase, its status's name and its number, and gives the phrase used.
 */
static const struct phrase *identify(struct status_cache *cache, const struct line *line,
                                     const char *end, const struct hit *hit,
                                     struct parsed_error *error)
{
    const struct phrase *phrase = hit ? &phrases[hit->row] : NULL;
    struct parsed_error numbered;
    bool named = find_named_status(cache, line, end, error);
    bool has_number = find_numbered_status(line, end, &numbered);
    /* The driver's numbers never changed, so one of them says more than "unknown error". */
    if (phrase && has_number &&
        (phrase->flags & PHRASE_LAST_RESORT ||
         (numbered.family == STATUS_DRIVER && phrase_symptom(phrase) == SYMPTOM_UNKNOWN_ERROR)))
        phrase = NULL;
    enum symptom symptom = phrase ? phrase_symptom(phrase) : SYMPTOM_OTHER;
    if (phrase && (!named || (!symptom_is_vague(symptom) && symptom != error->symptom))) {
        error->status = phrase->status;
        error->phrase = phrase->status ? NULL : phrase;
        error->symptom = symptom;
        error->at = hit->start;
        error->last_resort = phrase->flags & PHRASE_LAST_RESORT && !named;
        has_number &= phrase->status != NULL;
    }
    if (has_number && !error->at)
        *error = numbered;
    else if (has_number)
        error->code = numbered.code;
    return phrase;
}

struct line_errors parse_errors(struct status_cache *cache, struct line *line,
                                const struct traceback_context *traceback)
{
    struct line_errors errors = {.error.code = UNKNOWN};
    struct parsed_error *error = &errors.error;
    if (!(line->keywords & (KEYWORD_PHRASE | KEYWORD_STATUS)) &&
        !line_matches(line, &may_name_cuda, NULL))
        return errors;
    const char *end = end_of_message(line);
    const struct hit *hit = find_phrase(line, end, traceback, &errors);
    if (hit && is_hint(&phrases[hit->row]))
        return errors;

    const struct phrase *phrase = identify(cache, line, end, hit, error);
    if (!error->at) {
        /* With other digits it could hold a status's number. */
        line->unrepeatable |= line->keywords & KEYWORD_TROUBLE && strcasestr(line->text, "cuda");
        errors.not_understood = end == line->end && is_error_about_cuda(line);
    }
    if (!error->at || error->symptom == SYMPTOM_HARMLESS || is_only_mentioned(line, error->at) ||
        (phrase && pattern_find(&wrapper, line->exception, NULL)))
        return errors;

    errors.failed = true;
    set_severity(&errors, line, traceback->ends_here, phrase && phrase->flags & PHRASE_NOTICE);
    find_call(line, error);
    line->unrepeatable |= error->severity == SEVERITY_RAISED || error_is_bare_number(error);
    return errors;
}
