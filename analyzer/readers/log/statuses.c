#include "analyzer/readers/log/statuses.h"

#include <string.h>

#include "analyzer/knowledge/statuses.h"
#include "analyzer/readers/log/fields.h"

enum {
    FIRST_RENUMBERED_CUDA = 10010,
    LONGEST_NAME = 72,
};

// clang-format off
#define CALL \
    "(?!cudaError|cudaSuccess|cudnnStatus|cublasStatus|cudnnException" \
    "|cu(?:DNN|BLAS|FFT|SP|SO|Solver|RAND|Py|DF|ML))cu(?:dnn|blas|da)?[A-Z]\\w*+"
#define NOT_A_FILE "(?![/\\\\]|\\.py\\b)"

/* Ranks that write into one line glue "torch.cuda" to the next word. No call starts with these. */
static struct pattern call = PATTERN(
    "(?<![\\w/\\\\])(?<!torch\\.)(?!cuda(?:CUDA|OutOf|Runtime(?:Error|Exc)|Traceback|Exception|File|During))" CALL NOT_A_FILE);

/* A word that says whose status a later number is. Group 1 is set if it is a call. */
static struct pattern library_word = PATTERN(
    "(?<![\\w/\\\\])(?:(THCudaCheck|" CALL ")|(?i:cudnn(?:Status(?:_t)?|Error)?|cublas(?:Status(?:_t)?|Lt)?"
    "|CUresult|CUDA_SUCCESS|cuda(?:Error(?:_t)?|Success|Status)?|GPUassert)|CU(?:DNN|BLAS)_STATUS_SUCCESS)\\b"
    NOT_A_FILE);

/* The first row that fits such a word wins. */
static struct {
    struct pattern start;
    enum status_family family;
} families[] = {
    {PATTERN("^(?i)cudnn"), STATUS_CUDNN},
    {PATTERN("^(?i)cublas"), STATUS_CUBLAS},
    {PATTERN("^(?i:CUresult|CUDA_SUCCESS)|^cu[A-Z](?!(?i:a)\\b)|^(?i)cuda\\b(?:\\W+\\w+){0,3}?\\W+driver\\b"), STATUS_DRIVER},
    {PATTERN("^"), STATUS_RUNTIME},
};

#define BLAMING "\\W++(?i:error|err|failure|failed|fail|returned)\\b"
#define JOINING "\\W++(?i:code|status|with|runtime|driver|api|call|number|result|is|no|kernel|launch|the)\\b"
#define ANY_WORDS "(?:\\W++(?!(?i:exit|exited|errno)\\b)\\w++){0,20}?"
/* The number is no version, size, line of a file, ordinal or exit status. */
#define THEN_NUMBER \
    "(?:" ANY_WORDS "(?:" BLAMING "|\\W++(?i:code|status)\\b|\\W++in \\w++(?=: )))??" \
    "(?:" JOINING "|" BLAMING ")*+\\W++(?<![./-])(\\d{1,4}+)\\b(?![.:/-]\\d|%| *exit)"

/* These start at a library's word, and end before the next one. */
static struct pattern number_after_call = PATTERN("^\\w++" ANY_WORDS BLAMING THEN_NUMBER);
static struct pattern number_after_name = PATTERN(
    "^(?:(?i:cudaError(?:_t)?|cudaSuccess|CuDNNError|CU(?:DNN|BLAS)_STATUS_SUCCESS)\\b"
    "|cudnn(?= status: )|\\w++(?:" JOINING ")*+" BLAMING ")" THEN_NUMBER);
// clang-format on

struct known_status {
    const char *name;
    enum symptom symptom;
};

void add_status_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_STATUS,
                    WORDS("cudaError", "CUDA_ERROR_", "CUDNN_STATUS_", "CUBLAS_STATUS_"));
    matcher_add_all(matcher, KEYWORD_TROUBLE,
                    WORDS("error", "Exception", "failed", "failure", "returned", "UserWarning",
                          "[TRT] [E]", "[E] [TRT]"));
}

/* NULL for a word that no library has as a status. */
static const struct known_status *status_at(struct status_cache *cache, const char *word)
{
    size_t length = 0;
    while (is_word_letter(word[length]))
        length++;
    struct known_status *known = table_find(&cache->by_name, word, length);
    if (known || length >= LONGEST_NAME)
        return known;
    char name[LONGEST_NAME];
    copy_text(name, sizeof name, (struct span){word, word + length});
    for (enum status_family family = 0; family <= STATUS_CUBLAS; family++) {
        int code = status_code(family, name);
        if (code <= 0)
            continue;
        known = arena_alloc(cache->arena, sizeof *known);
        *known = (struct known_status){status_name(family, code), symptom_of_status(name)};
        table_entry(cache->arena, &cache->by_name, word, length)->value = known;
        break;
    }
    return known;
}

bool find_named_status(struct status_cache *cache, const struct line *line, const char *end,
                       struct parsed_error *error)
{
    bool found = false;
    EACH_HIT (hit, line, KEYWORD_STATUS) {
        const struct known_status *known = hit->end <= end ? status_at(cache, hit->start) : NULL;
        /* The first status counts, unless it is vague and a later one is not. */
        if (!known ||
            (found && (!symptom_is_vague(error->symptom) || symptom_is_vague(known->symptom))))
            continue;
        error->status = known->name;
        error->symptom = known->symptom;
        error->at = hit->start;
        found = true;
    }
    return found;
}

void find_call(const struct line *line, struct parsed_error *error)
{
    struct match match;
    error->call[0] = 0;
    if (line_matches(line, &call, &match))
        copy_text(error->call, sizeof error->call, match.group[0]);
}

static enum status_family family_of(struct span words)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(families) &&
           !pattern_find_in(&families[row].start, words, words.start, NULL))
        row++;
    return families[row].family;
}

bool find_numbered_status(const struct line *line, const char *end, struct parsed_error *error)
{
    struct match word, next, number;
    for (bool more = line_matches(line, &library_word, &word); more; word = next) {
        more = line_matches_at(line, word.group[0].end, &library_word, &next);
        struct span words = {word.group[0].start, more ? next.group[0].start : line->end};
        struct pattern *pattern = word.group[1].start ? &number_after_call : &number_after_name;
        if (!pattern_find_in(pattern, words, words.start, &number))
            continue;
        const char *digits = number.group[1].start;
        if (number_at(digits) <= 0 || digits >= end)
            return false;
        *error = (struct parsed_error){.at = digits,
                                       .code = number_at(digits),
                                       .family = family_of((struct span){words.start, digits}),
                                       .symptom = SYMPTOM_OTHER};
        return true;
    }
    return false;
}

static bool is_known_failure(const char *name)
{
    enum symptom symptom = symptom_of_status(name);
    return symptom != SYMPTOM_OTHER && symptom != SYMPTOM_HARMLESS;
}

const char *name_of_number(const struct job_output *output, enum status_family family, int64_t code)
{
    const char *name = status_name(family, (int)code);
    if (family == STATUS_CUDNN && !name)
        return status_name(STATUS_CUDNN_OLD, (int)code);
    if (family != STATUS_RUNTIME)
        return name;
    const char *old = status_name(STATUS_RUNTIME_OLD, (int)code);
    int64_t cuda = output->build_source ? output->build_cuda_at_most : output->toolkit_cuda;
    if (!name || !old)
        return name ? name : old;
    if (cuda > 0)
        return cuda < FIRST_RENUMBERED_CUDA ? old : name;
    return is_known_failure(name) || !is_known_failure(old) ? name : old;
}
