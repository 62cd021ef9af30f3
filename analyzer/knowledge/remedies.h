/* What cures a failure in one program, or in one wording. The rows are in remedies.def. */
#pragma once

#include "analyzer/knowledge/catalogue.h"
#include "analyzer/knowledge/programs.h"
#include "analyzer/knowledge/roles.h"

enum remedy_flag {
    BESIDES = 1 << 0,   /* the general advice may hold too, and follows it */
    TAKES_GPU = 1 << 1, /* its advice takes the compute capability, and not a name */
    DOUBTFUL = 1 << 2,  /* the words have had other causes, so the verdict is only `possible` */
    DECIDES = 1 << 3,   /* the words make the cause `likely`, whatever the status says */
};

struct remedy {
    enum finding_id finding; /* which gives the cause that the row is for */
    program_set programs;    /* any of them; 0 for all */
    role_set roles;          /* any of them; 0 for all */
    struct pattern words;    /* in the message; group 1 is the name that the sentences take */
    unsigned flags;
    enum sentence detail; /* NO_SENTENCE leaves the finding as the rules made it */
    enum sentence advice[2];
};

struct found_remedy {
    const struct remedy *row; /* or NULL */
    struct span name;         /* from the message; or all NULL */
};

/* The first row that fits. The message may be NULL. */
struct found_remedy find_remedy(enum cause cause, program_set involved, role_set roles,
                                const char *message);
