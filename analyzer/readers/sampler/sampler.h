/* Finds the processes of a running job, and fills `facts->live` with samples of them. */
#pragma once

#include <sys/types.h>

#include "analyzer/facts/live.h"

enum native_stacks {
    NATIVE_WITHOUT_SHIM,
    NATIVE_ALWAYS,
    NATIVE_NEVER,
};

struct sampler_options {
    double stuck_after, interval, timeout;
    enum native_stacks native;
    bool for_run; /* it complains of nothing, and follows only processes with a live state */
    /* Called once, with the facts ready for judge(), if stacks must be watched for long; or NULL.
     */
    void (*before_waiting)(struct facts *facts, const void *context);
    const void *context;
};

struct sampler;

struct sampler *sampler_open(struct facts *facts, struct sampler_options options);

/* The facts' stacks and paths are in the sampler's memory: close it only after their last use. */
void sampler_close(struct sampler *sampler);
/* Closes it and frees its facts, unless a reading that never returned may yet use them. */
void sampler_release(struct sampler *sampler);

/* Adds the processes and their descendants. It complains of each that cannot be had. */
void sampler_add_trees(struct sampler *sampler, const number_list *pids);
/* Adds this user's processes that use CUDA, and their descendants. */
void sampler_add_all(struct sampler *sampler);
/* Adds the processes that this `cudnnwatch run` started, and that have lost their parent. */
void sampler_add_orphans(struct sampler *sampler, pid_t run, const char *run_name);
/* Adds one process and no descendant. `parent` is the PID of one that was added, or 0. */
void sampler_add_one(struct sampler *sampler, struct process_identity process, int64_t parent);

#define BETWEEN_READINGS_SECONDS 0.2

/*
 * Reads live states, threads and Python stacks at once, and pauses nothing. A later call adds what
 * two readings show. `thorough` also looks for work out of the shim's sight, which takes longer.
 */
void sampler_read_stacks(struct sampler *sampler, bool thorough);

/*
 * Or call one of these, once; the facts are then ready for judge(). The first reads only the live
 * states, and never blocks.
 */
void sampler_read_counters(struct sampler *sampler);
void sampler_read_all(struct sampler *sampler);

/* Whether a process that was asked for could not be read in full. */
bool sampler_met_bad_input(const struct sampler *sampler);
