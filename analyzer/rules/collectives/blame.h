/* The rules that explain why a job's ranks wait, and the words that they share. */
#pragma once

#include "analyzer/rules/collectives/job.h"

/* What a claim about ranks takes for granted. coverage.c lowers the claim where that is not so. */
enum rank_premise {
    ALL_RANKS_SEEN = 1 << 0,   /* one that was not might change the answer */
    PLACE_SEEN = 1 << 1,       /* the blamed rank's, so that it is known to have been alive */
    CALLS_UNFINISHED = 1 << 2, /* the calls in question were seen not to have ended */
};

struct blame {
    struct finding *finding;
    unsigned premises;
    const struct rank_wait *wait; /* at which the job stopped */
    rank_set culprits;            /* may be empty */
    bool names_rank;              /* the first of them began it */
    const python_stack *stack;    /* their line; or NULL */
    bool endless;                 /* no amount of waiting would have helped */
    enum cause rival;             /* the first other candidate, or CAUSE_NONE */
    struct stopped_collective stopped;

    /* Where the ranks' calls differ. */
    const struct message *place_in_sequence; /* or NULL */
    message_list sides;
};

/* Each gives NULL if it does not apply. */

/* differences.c */
struct difference *find_difference(const struct ranked_job *job);
bool difference_is_open(const struct difference *difference);
struct blame *explain_difference(struct ranked_job *job, const struct difference *difference);

/* absent.c: ranks that others wait for, and that wait for none. */
struct blame *explain_absence(struct ranked_job *job, enum occupation doing, bool despite_waits);
struct blame *explain_late_arrival(struct ranked_job *job, const struct rank_wait *open);

/* stacks.c */
const struct rank_wait *add_wait_by_stacks(struct ranked_job *job);
struct blame *explain_different_stacks(struct ranked_job *job);
struct blame *explain_one_sided_transfers(struct ranked_job *job);

/* cycles.c */
struct blame *explain_cycle(struct ranked_job *job, const wait_list *waits);

/* joined.c */
const struct rank_wait *oldest_joined(const struct ranked_job *job, const struct replay *replay);
struct blame *explain_held_stream(struct ranked_job *job, const struct replay *replay);
struct blame *explain_joined(struct ranked_job *job, const struct rank_wait *wait);
void suspect_pending_kernels(struct blame *blame);

/* timeouts.c: for a job of which only a log tells. `by_counts` is the other rules', or NULL. */
struct blame *explain_timeouts(struct ranked_job *job, struct blame *by_counts);

/* coverage.c */
enum confidence allow_for_unseen_ranks(const struct ranked_job *job, const struct blame *blame,
                                       message_list *unchecked);
/* Whether a rank may have died with nothing to show it. */
bool list_unseen_endings(const struct ranked_job *job, message_list *unchecked);
number_list unseen_members(const struct ranked_job *job, const struct rank_wait *wait);
bool all_members_counted(const struct group *group);
message_list silent_hosts(const struct ranked_job *job);

/* precedence.c */
bool is_hung(const struct ranked_job *job, const struct blame *blame);
/* Of a process that seems to have ended by itself, in a job that was hung. */
bool ended_for_the_hang(const struct ranked_job *job, const struct process *process);
bool explains_lost_peer(const struct blame *blame, const struct process *loser);

/* conclusion.c */
void adopt_blame(struct verdict *verdict, const struct ranked_job *job, const struct blame *blame);
/* For a verdict on a failure that a dead peer would explain too. `blame` may be NULL. */
void weigh_lost_peer(struct verdict *verdict, const struct ranked_job *job,
                     const struct blame *blame);
struct stopped_collective *describe_stop(const struct ranked_job *job, struct blame *blame);

/* chart.c */
void draw_charts(const struct ranked_job *job, const struct blame *blame,
                 struct collective_diagnosis *diagnosis);

/* wording.c */
#define BLAME(job, wait, id, weight, name, ...)                                                    \
    new_blame(job, wait, id, weight, SAY((job)->arena, name, __VA_ARGS__))
struct blame *new_blame(const struct ranked_job *job, const struct rank_wait *wait,
                        enum finding_id id, enum weight weight, const struct message *detail);
void add_variant(struct blame *blame, const rank_set *ranks, const char *operation,
                 const struct collective_call *call, const python_stack *stack);
number_list numbers_of(struct arena *arena, const rank_set *ranks);
const struct message *name_ranks(struct arena *arena, const rank_set *ranks);
const struct message *name_rank(struct arena *arena, const struct job_rank *rank);
const struct message *operation_or_any(struct arena *arena, const char *operation);
/* The name is left out where the job has one communicator. */
const struct message *name_operation(const struct ranked_job *job, const struct rank_wait *wait);
const struct message *name_numbered(const struct ranked_job *job, const struct group *group,
                                    const struct collective_call *call);
const struct message *name_call_position(struct arena *arena, const struct job_rank *rank,
                                         const struct collective_call *call);
const struct message *name_wait_position(struct arena *arena, const struct rank_wait *wait);
const struct message *name_place(const struct ranked_job *job, const struct job_rank *rank);
/* In seconds; or UNKNOWN. */
double longest_wait(const struct rank_wait *wait);
const struct message *describe_waiters(const struct ranked_job *job, const struct rank_wait *wait);

/* Ranks that have the same key, in the order of their first ranks. */
struct party {
    rank_set ranks;
    const void *example;
};
struct parties {
    LIST(struct party *) list;
    struct table by_key;
};
void join_party(struct arena *arena, struct parties *parties, const char *key,
                struct job_rank *rank, const void *example);
void put_largest_first(struct parties *parties);
const char *line_key(struct arena *arena, const python_stack *stack);

/* branches.c */
bool syncs_buffers(const struct collective_call *call);
/* Adds the callers that tell two parties apart, and the advice. Each example is a call. */
void explain_branches(struct blame *blame, const struct party *usual, const struct party *odd,
                      bool sizes_differ);
