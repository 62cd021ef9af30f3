#include "analyzer/readers/log/mentions.h"

// clang-format off
#define QUOTED "['\"][^'\"]*+$"
#define REPORTS "errors?|exceptions?|messages?|msg|details?|reasons?|stderr|logs?|traceback|results?|outputs?"

/* Each matches the line up to the words. */
static struct pattern before_mention = PATTERN(
    /* pytest's parameters, and a runner's line for a test that passed */
    "\\btest\\w*+\\[[^\\]]*+$|^(?:PASSED|XFAIL|SKIPPED|ok \\d|--- PASS|\\[ ++(?:OK|RUN) ++\\])"
    /* a list of texts under a key, or the value of a key that selects by text */
    "|\\b(?!(?i:" REPORTS ")\\b)[\\w-]++['\"]? ?[:=] ?[[(](?:['\"][^'\"]*+['\"], ?)*+" QUOTED
    "|(?i:retry|retries|ignore|pattern|regex|match|keyword|filter|allow|alert|restart.on|fail.on)"
    "[\\w-]*+['\"]?(?: ?[:=] ?r?| )" QUOTED
    "|\\be?grep(?: -\\w++)*+ " QUOTED
    /* git's lines */
    "|(?:^|(?i:commit|HEAD is now at|revision)\\W{1,3})(?=\\d*+[a-f])(?=[a-f]*+\\d)[\\da-f]{7,40}+ "
    "|(?i:commit (?:message|title|subject))\\W|Merge pull request #"
    /* what a change or an option is for */
    "|(?i:\\b(?:fix(?:e[sd])?|avoids?|prevents?|work ?around|in case of)\\b\\W++(?:\\w++\\W++){0,2})$");
// clang-format on

bool is_only_mentioned(const struct line *line, const char *at)
{
    if (line->exception && line->exception <= at && line->exception == line->text)
        return false;
    return at > line->text &&
           pattern_find_in(&before_mention, (struct span){line->text, at}, line->text, NULL);
}
