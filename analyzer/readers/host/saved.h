/* The files that `run` keeps beside the traces: docs/run.md. host.h has their reader. */
#pragma once

#include <jansson.h>

#include "analyzer/facts/facts.h"

#define SAVED_RUN_SUFFIX ".run.json"
#define SAVED_STDERR_SUFFIX ".stderr"

enum {
    SAVED_FORMAT = 1,
    SAVED_MAX_BYTES = 4 << 20,
};

/* "20260102T030405.678Z.gpu03.4711.9f3a61c2": unique, fit for a file name, and sorted by time. */
const char *saved_run_name(struct arena *arena, double start_time);

/* The start that such a name holds; UNKNOWN for any other name. */
double saved_run_time(const char *name);

/* The contents of NAME.run.json. `host_facts` is from host_to_json(), and is only borrowed. */
json_t *saved_run_json(const struct command_ending *command, double start_time, json_t *host_facts);

/* Adds such a document to the facts. Gives NULL, or why it is not one. */
const char *saved_run_parse(struct facts *facts, const char *text, size_t length);

/* Replaces FOLDER/NAMESUFFIX in one step, with a file that only its owner can read. Sets errno. */
bool saved_write(const char *folder, const char *name, const char *suffix, const char *bytes,
                 size_t length);
