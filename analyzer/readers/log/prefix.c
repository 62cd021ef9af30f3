#include "analyzer/readers/log/prefix.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    HIGHEST_RANK = 1 << 20
};

// clang-format off
/*
 * Any number of these, in any order. Group 1 is PyTorch's own rank, 2 any other, 3 a local rank
 * and 4 the indent.
 */
static struct pattern prefixes = PATTERN(
    "^(?: *+(?>"
    "\\[rank(\\d++)\\]:"                                               /* PyTorch: [rank3]: */
    "|(?|\\[(?:rank|Rank|RANK)[^\\]\\d]{0,40}(\\d+)[^\\]]{0,50}\\]:?" /* [Rank 3] */
    "|\\[PG (?:ID )?0 [^\\]]{0,40}?Rank (\\d++)\\]"                   /* the default process group */
    "|\\[(?:\\d+,)?(\\d+)\\]<std(?:err|out)>:?"                       /* mpirun: [1,3]<stderr>: */
    "|\\((?:VllmWorker rank=|Worker(?:_TP)?)(\\d++)(?:_EP\\d++)? pid=\\d++\\)" /* vLLM */
    "|\\[[-\\d :.]{19,26} TP(\\d++)(?: EP\\d++)?\\]"                 /* SGLang */
    "|(\\d++):(?= |$))"                                               /* srun --label: 3: */
    "|\\[default(\\d+)\\]:?"                                          /* torchrun --tee */
    "|(?:INFO|DEBUG|WARNING|ERROR|\\[std(?:err|out)\\])(?= )(?: -(?= ))?" /* a launcher's level */
    "|\\[(?=[^\\]]{0,95}+\\])[^\\]\\d]*+\\d[^\\]]*+\\]:?"             /* a time or a pod */
    "|\\[pod/[^\\] ]{1,200}+\\]"                                      /* kubectl logs --prefix */
    "|\\((?=[^)]{0,95}+\\))[^)]*?pid=\\d[^)]*+\\):?"                  /* Ray: (Worker pid=7) */
    "|(?=[-\\d:/.,+TZ]{8})\\d++[-\\d:/.,+TZ]++(?= )"                  /* a date or a time */
    "|\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d \\[?[\\w./-]++:\\d++\\]"       /* vLLM's time and place */
    "|\\d++\\.\\ds ++\\d++(?= |$)"                                    /* Kaggle: seconds, and a count */
    "|std(?:err|out) [FP](?= )"                                       /* a container runtime's file */
    "|[A-S]\\w\\w [ \\d]\\d \\d\\d:\\d\\d:\\d\\d .{0,78}?:(?= )"      /* syslog and journalctl */
    "|[a-z_-][a-z\\d_-]*+(?<=\\d)(?::| *+\\|)(?= )"                   /* pdsh: gpu03:, Compose: web-1 | */
    "|`|>(?= )|\\xef\\xbb\\xbf"                                       /* Markdown; a byte-order mark */
    "))*+( *+)");

static struct pattern aborting_rank = PATTERN("^what\\(\\): ++\\[PG (?:ID )?0 [^\\]]{0,40}?Rank (\\d{1,5}+)\\]");

/* "W0412" from glog, "W" from TensorFlow, "[W:" from ONNX Runtime, "[W" from PyTorch. */
#define LETTER(letters) letters "(?:\\d{3,4}|\\d{8})?\\b(?!'|:[\\\\/]|\\.py)(?<!std(?:err|out) F)"
#define WORD(words) "(?i:" words ")\\b(?![/\\\\]|\\.py)"

/* INFO and DEBUG say nothing: many launchers log all of a job's output at those levels. */
static struct pattern severities = PATTERN(
    "(?<![\\w/\\\\])(?:"
    "(" LETTER("[IW]") "|" WORD("warn|\\w++(?<=warning)") ")|"
    "(" LETTER("E") "|ERROR)|"
    "(" LETTER("F") "|" WORD("fatal|critical") "))");
// clang-format on

/* A rank writes into the line that another's progress bar has left open. */
static const char *after_progress_bar(const struct line *line)
{
    static struct pattern bar_end = PATTERN("(?:it/s|s/it)[^]]{0,200}+\\] *+(?=\\[rank\\d)");
    struct match match;
    return line->keywords & KEYWORD_PROGRESS && line_matches(line, &bar_end, &match)
               ? match.group[0].end
               : line->whole;
}

/* Frames, and lines of cuDNN's own log, come by the million, and the pattern is slow for them. */
static bool is_plainly_bare(const char *text)
{
    return text_starts_with(text, "File \"") || (text[0] && text[1] == '!');
}

static void set_rank(struct line *line, const char *digits)
{
    int64_t rank = number_at(digits);
    line->rank = rank < HIGHEST_RANK ? rank : UNKNOWN;
    line->layout.rank = digits ? line_offset(line, digits) + 1 : 0;
}

void lay_out_line(struct line *line, char *text, size_t length, const struct layout *layout)
{
    memset(line, 0, offsetof(struct line, hits));
    line->whole = text;
    line->end = text + length;
    line->text = text + layout->text;
    line->indent = layout->indent;
    line->layout = *layout;
    line->rank = UNKNOWN;
    if (layout->rank)
        set_rank(line, text + layout->rank - 1);
}

void strip_prefixes(struct line *line)
{
    struct match match;
    line->rank = UNKNOWN;
    size_t spaces = strspn(line->whole, " ");
    if (is_plainly_bare(line->whole + spaces)) {
        line->text = line->whole + spaces;
        line->indent = (int)spaces;
        return;
    }
    const char *start = after_progress_bar(line);
    if (!pattern_find_in(&prefixes, (struct span){start, line->end}, start, &match))
        return;
    const char *digits = match.group[1].start ?: match.group[2].start ?: match.group[3].start;
    set_rank(line, digits);
    line->rank_is_stated = match.group[1].start && line->rank != UNKNOWN;
    line->text = match.group[0].end;
    line->indent = (int)span_length(match.group[4]);
    if (line->rank == UNKNOWN && text_starts_with(line->text, "what():"))
        line->rank = number_at(field_in(&aborting_rank, line->text));
    /* What looked like a prefix may hold the message itself. */
    for (size_t i = 0; i < line->hit_count; i++)
        if (line->hits[i].start < line->text &&
            line->hits[i].kind & (KEYWORD_PHRASE | KEYWORD_STATUS)) {
            line->indent = (int)strspn(line->whole, " ");
            line->text = line->whole + line->indent;
        }
}

bool severity_before(const struct line *line, const char *at, enum severity *severity)
{
    /* A word that starts before `at` is read to its end, and a little further. */
    const char *end = at;
    while (is_word_letter(*end))
        end++;
    struct span searched = {line->whole, end + strnlen(end, strlen(".py"))};
    struct match match;
    if (!pattern_find_in(&severities, searched, line->whole, &match) || match.group[0].start >= at)
        return false;
    *severity = match.group[1].start   ? SEVERITY_WARNING
                : match.group[2].start ? SEVERITY_ERROR
                                       : SEVERITY_RAISED;
    return true;
}
