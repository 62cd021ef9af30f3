#include "analyzer/knowledge/phrases.h"

#include <string.h>

#include "analyzer/base/text.h"
#include "analyzer/knowledge/statuses.h"

enum {
    ANYWHERE = PHRASE_ANYWHERE,
    GPU = PHRASE_GPU,
    FRAMEWORK = PHRASE_FRAMEWORK,
    CUDA_LIBRARY = PHRASE_CUDA_LIBRARY,
    DRIVER_LIBRARY = PHRASE_DRIVER_LIBRARY,
    SHIM = PHRASE_SHIM,
    WHOLE_LINE = PHRASE_WHOLE_LINE,
    LINE_END = PHRASE_LINE_END,
    GPU_PACKAGE = PHRASE_GPU_PACKAGE,
    EXCEPTION = PHRASE_EXCEPTION,
    NOTICE = PHRASE_NOTICE,
    LAST_RESORT = PHRASE_LAST_RESORT,
};

const struct phrase phrases[] = {
#define MEANS(words, status, needs, example) {words, #status, SYMPTOM_OTHER, needs},
#define SHOWS(words, symptom, needs, example) {words, NULL, SYMPTOM_##symptom, needs},
#include "analyzer/knowledge/phrases.def"
};
const size_t phrase_count = COUNT_OF(phrases);

size_t phrase_length(const struct phrase *phrase)
{
    return strlen(phrase->words) - phrase_is_open_ended(phrase);
}

bool phrase_is_open_ended(const struct phrase *phrase)
{
    return text_ends_with(phrase->words, "*");
}

enum symptom phrase_symptom(const struct phrase *phrase)
{
    return phrase->status ? symptom_of_status(phrase->status) : phrase->symptom;
}
