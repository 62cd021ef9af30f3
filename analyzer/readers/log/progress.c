#include "analyzer/readers/log/progress.h"

#include <string.h>

enum {
    FLUSHED_WEIGHT = 8
};

// clang-format off
static struct pattern metric_value = PATTERN("\\G[ :='\"]*+(?:\\d|nan)");
/* A bar that has counted nothing, or that counts files, shows no work on the GPU. */
static struct pattern idle_bar = PATTERN("\\?it/s|oading|Fetching|generation throughput: 0\\.0+ ");
static struct pattern whole_epoch = PATTERN("100%\\||s/step");
/* A logger flushes each line as it writes it. A bar's own times are followed by < or a comma. */
static struct pattern time_of_day = PATTERN("(?<![\\d<])\\d\\d:\\d\\d:\\d\\d(?![<\\d])");

/* uvicorn, llama.cpp, ollama, SGLang and ComfyUI. */
#define SERVER_IS_UP                                                                               \
    "Application startup complete|(?:main|llama_server): (?:server is )?listening on|llama.(?:runner|server) started in"            \
    "|server is fired up|To see the GUI go to"
static struct pattern server_is_up = PATTERN(SERVER_IS_UP);
static struct pattern finish = PATTERN(
    "(?i:(?<![\\w-])(?<!if |when |until |after |before |once )"
    "(?:training (?:has |is )?(?:complete|finished|done)|(?:finished|done) training)(?! for| on|: false))"
    "|'train_runtime'|Trainer\\.fit` stopped|" SERVER_IS_UP
    "|^=++ \\d++ passed(?:, \\d++ (?!failed|error)\\w++)*+ in \\d");
// clang-format on

void add_progress_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_ABORT,
                    WORDS("Aborted", "core dumped", "Check failure stack trace", "Check failed",
                          "terminate called", "Segmentation fault", "Aborting", "SIGABRT"));
    matcher_add_all(matcher, KEYWORD_PROGRESS,
                    WORDS("loss:", "loss=", "loss =", "loss'", "loss\"", " loss ", "it/s]", "it/s,",
                          "s/it]", "s/it,", "s/step", "avg loss", "tokens/s", "accuracy",
                          "finished with value"));
    matcher_add_all(matcher, KEYWORD_RETRY,
                    WORDS("retrying with", "skipping batch", "skipping this batch",
                          "attention instead", "falling back to"));
    matcher_add_all(matcher, KEYWORD_FINISH,
                    WORDS("g complete", "g finished", "g is complete", "g has finished",
                          "training done", "finished training", "done training", "'train_runtime'",
                          "fit` stopped", "startup complete", "server is listening on",
                          "server: listening on", "runner started in", "server started in",
                          "is fired up", "To see the GUI", " passed in ", " passed, "));
}

struct progress progress_shown(const struct line *line)
{
    bool has_rate = false, has_metric = false;
    EACH_HIT (hit, line, KEYWORD_PROGRESS) {
        if (memchr(hit->start, '/', (size_t)(hit->end - hit->start)))
            has_rate = true;
        else
            has_metric = has_metric || line_matches_at(line, hit->end, &metric_value, NULL);
    }
    if (!has_metric && (!has_rate || line_matches_at(line, line->whole, &idle_bar, NULL)))
        return (struct progress){0};
    if (line_matches(line, &whole_epoch, NULL))
        return (struct progress){ENOUGH_PROGRESS, FLUSHED_WEIGHT};
    return (struct progress){
        1, line_matches_at(line, line->whole, &time_of_day, NULL) ? FLUSHED_WEIGHT : 1};
}

bool tells_of_finish(const struct line *line)
{
    return line->keywords & KEYWORD_FINISH && !line->exception && line_matches(line, &finish, NULL);
}

bool tells_of_serving(const char *finish_line)
{
    return pattern_find(&server_is_up, finish_line, NULL);
}
