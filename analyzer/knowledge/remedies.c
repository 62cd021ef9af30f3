#include "analyzer/knowledge/remedies.h"

#include "analyzer/base/text.h"

#define IN(id) PROGRAM_BIT(PROGRAM_##id)
#define WHILE(role) ROLE_BIT(ROLE_##role)
#define ANY 0
#define SENTENCE_NONE NO_SENTENCE

static struct remedy remedies[] = {
#define REMEDY(finding, programs, roles, words, flags, detail, advice, more_advice)                \
    {FINDING_##finding,                                                                            \
     programs,                                                                                     \
     roles,                                                                                        \
     PATTERN(words),                                                                               \
     flags,                                                                                        \
     SENTENCE_##detail,                                                                            \
     {SENTENCE_##advice, SENTENCE_##more_advice}},
#include "analyzer/knowledge/remedies.def"
};

struct found_remedy find_remedy(enum cause cause, program_set involved, role_set roles,
                                const char *message)
{
    for (struct remedy *row = remedies; row < remedies + COUNT_OF(remedies); row++) {
        struct match match = {0};
        if (finding_kind(row->finding)->cause == cause &&
            (!row->programs || row->programs & involved) && (!row->roles || row->roles & roles) &&
            (!*row->words.source || pattern_find(&row->words, message, &match)))
            return (struct found_remedy){row, match.group[1]};
    }
    return (struct found_remedy){0};
}
