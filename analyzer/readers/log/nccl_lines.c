#include "analyzer/readers/log/nccl_lines.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    HEADING,
    WARNING,
    RETRY,      /* which NCCL tells of only at its level INFO */
    FIRST_BARE, /* reasons that people paste without their heading */
};

/* What a warning with no status is listed as. */
static const struct phrase warning = {.words = "NCCL WARN", .symptom = SYMPTOM_NCCL_SYSTEM};

void add_nccl_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_NCCL,
                    WORDS("Last error:", "NCCL WARN ", "NCCL INFO socketPollConnect: ",
                          "Duplicate GPU detected", "socketStartConnect: ", "NET/IB",
                          "Error while creating shared memory segment"));
}

/* A closed connection follows from any other trouble, and healthy jobs get other warnings. */
static int worth_of(enum nccl_trouble trouble, bool is_last_error)
{
    if (trouble == NCCL_TROUBLE_UNSTATED)
        return is_last_error;
    return trouble == NCCL_TROUBLE_PEER_CLOSED ? 2 : 3;
}

static enum nccl_trouble keep_reason(struct nccl_lines *lines, int64_t rank, const char *text,
                                     bool is_last_error)
{
    text += strspn(text, " ");
    text += text_starts_with(text, "\\n") ? 2 : 0;
    enum nccl_trouble trouble = nccl_trouble_in(text);
    int worth = *text ? worth_of(trouble, is_last_error) : 0;
    if (worth > lines->worth || (worth == lines->worth && lines->rank == UNKNOWN &&
                                 rank != UNKNOWN && trouble == nccl_trouble_in(lines->reason))) {
        lines->rank = rank;
        lines->worth = worth;
        copy_text(lines->reason, sizeof lines->reason, span_of(text));
    }
    return trouble;
}

static bool has_own_heading(const struct line *line)
{
    EACH_HIT (hit, line, KEYWORD_NCCL)
        if (hit->row < FIRST_BARE)
            return true;
    return false;
}

/* The watchdog's message has a prefix on its first line alone. */
static int64_t rank_of_message(struct nccl_lines *lines, const struct line *line)
{
    const int64_t message_lines = 3;
    if (line->rank != UNKNOWN) {
        lines->prefixed_rank = line->rank;
        lines->prefixed_line = line->number;
    }
    return lines->prefixed_line && line->number - lines->prefixed_line <= message_lines
               ? lines->prefixed_rank
               : UNKNOWN;
}

bool read_nccl_line(struct nccl_lines *lines, struct line *line, struct parsed_error *error)
{
    int64_t rank = rank_of_message(lines, line);
    /* With no error to quote, PyTorch leaves that line empty. */
    bool follows_heading = lines->heading_line && line->number == lines->heading_line + 1;
    if (follows_heading && !line->exception && !(line->keywords & KEYWORD_FRAME) &&
        !has_own_heading(line))
        keep_reason(lines, rank, line->text, true);
    EACH_HIT (hit, line, KEYWORD_NCCL) {
        bool bare = hit->row >= FIRST_BARE;
        if (bare && (follows_heading || hit->start != line->text))
            continue;
        if (hit->row == HEADING) {
            keep_reason(lines, rank, hit->end, true);
            lines->heading_line = hit->end == line->end ? line->number : 0;
            line_follow(line, 1);
        } else if (hit->row == RETRY && nccl_trouble_in(hit->end) != NCCL_TROUBLE_UNREACHABLE) {
            return false;
        } else if (keep_reason(lines, rank, bare ? hit->start : hit->end, false) !=
                       NCCL_TROUBLE_UNSTATED &&
                   !(bare && line->keywords & KEYWORD_PHRASE)) {
            *error = (struct parsed_error){.phrase = &warning,
                                           .symptom = warning.symptom,
                                           .code = UNKNOWN,
                                           .at = hit->start,
                                           .severity = SEVERITY_ERROR};
            return true;
        }
    }
    return false;
}

static bool is_of_nccl(const struct logged_failure *failure)
{
    return symptom_has(failure->error.symptom, IS_OF_NCCL) ||
           failure->error.symptom == SYMPTOM_COLLECTIVE;
}

void give_nccl_reasons(const struct nccl_lines *lines, struct logged_failures *failures)
{
    bool rank_failed = false;
    LIST_EACH (failure, &failures->list)
        rank_failed |= is_of_nccl(*failure) && (*failure)->error.severity == SEVERITY_RAISED &&
                       lines->rank != UNKNOWN && (*failure)->rank == lines->rank;
    LIST_EACH (failure, &failures->list)
        if (lines->worth && is_of_nccl(*failure)) {
            (*failure)->reason = lines->reason;
            (*failure)->reason_has_rank = rank_failed;
            (*failure)->reason_rank = lines->rank;
        }
}
