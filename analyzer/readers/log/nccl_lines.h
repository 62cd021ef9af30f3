/* NCCL's own words for why a call failed: its warnings, and the "Last error" that PyTorch quotes.
 */
#pragma once

#include "analyzer/readers/log/logged_failures.h"

enum {
    NCCL_REASON_BYTES = 320
};

/* All zeros is the start. */
struct nccl_lines {
    int64_t heading_line;           /* of the latest "Last error:" */
    char reason[NCCL_REASON_BYTES]; /* the one that says most */
    int worth;
    int64_t rank;                         /* that was told it, or UNKNOWN */
    int64_t prefixed_rank, prefixed_line; /* of the latest line that has one */
};

void add_nccl_keywords(struct matcher *matcher);

/* True if the line is a warning that names a trouble, which `error` then describes. */
bool read_nccl_line(struct nccl_lines *lines, struct line *line, struct parsed_error *error);

/* Ranks fail together, and often only one is told why. If it is not known which, all get that. */
void give_nccl_reasons(const struct nccl_lines *lines, struct logged_failures *failures);
