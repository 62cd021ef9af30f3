/* The driver's lines in the kernel log. */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/line.h"

/*
 * Whether a line is an Xid, or a GPU that fell off the bus. Whatever precedes "NVRM:" is passed
 * over, so the time is left UNKNOWN.
 */
bool log_parse_xid(struct arena *arena, const char *line, struct xid *xid);

void add_xid_keywords(struct matcher *matcher);

/* Adds the line's Xid to the log's host. False if it has none. */
bool read_xid(struct facts *facts, struct line *line);

/* Adds those that were read into other facts to the log's host. */
void copy_xids(struct facts *facts, const struct host *from);
