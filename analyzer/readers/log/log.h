/*
 * Reads a job's own output, and any nvidia-smi, collect_env, package list or dmesg text in it.
 *
 * A log adds untraced processes to the facts, one for each rank that it reports on. Where the facts
 * hold traces too, the rules take both as one job, whichever was read first.
 */
#pragma once

#include "analyzer/facts/facts.h"
#include "analyzer/readers/log/wanted_run.h"

/*
 * These give NULL, or a message that names the input and says why it is no log: unreadable, empty
 * or binary. The input may be gzip, and UTF-8, UTF-16 or any encoding that keeps ASCII as it is.
 *
 * Several runs may have appended to a log. `run` counts back from LAST_RUN, and past the first run
 * it means that one. "-" is standard input.
 */
const char *log_read_path(struct facts *facts, const char *path, size_t run);
const char *log_read_descriptor(struct facts *facts, int descriptor, const char *name, size_t run);
