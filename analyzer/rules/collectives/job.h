/* The ranks of one job, joined through their communicators. Only rules/collectives uses this. */
#pragma once

#include "analyzer/facts/host_state.h"
#include "analyzer/rules/collectives/diagnosis.h"
#include "analyzer/rules/endings/job_ending.h"
#include "analyzer/rules/stalls/diagnosis.h"

/* What a rank's own thread was last seen to do. Its stream may be waiting all the same. */
enum occupation {
    DOING_UNKNOWN,
    DOING_WORK,
    DOING_HOST_CODE,
    DOING_GPU_WAIT,
    DOING_COLLECTIVE, /* by its stack, or by a kernel of NCCL's that no count accounts for */
    DOING_FINISHED,
};

struct job_rank {
    const struct process *process;
    bool shares_process;                    /* with other ranks, each on a GPU of its own */
    int64_t number;                         /* in the job, or UNKNOWN */
    const struct process_outcome *outcome;  /* NULL for a job that is sampled as it runs */
    const struct process_diagnosis *sample; /* or NULL */
    const struct collectives *collectives;  /* the process's, or as they were at `in_hang` */
    const struct process_sample *in_hang;   /* from before a watchdog's abort; or NULL */
    bool abandoned;                         /* it aborted a communicator with a call unfinished */
    LIST(struct member *) members;

    enum occupation doing;
    const python_stack *stack; /* where it was then; never NULL */
    const char *function;      /* the collective function on that stack, or NULL */
    bool guessed;              /* it sleeps in backward(), where DDP waits for its gradients */
    double seconds;            /* without progress, or UNKNOWN */
    bool ended_well;
    bool gave_up; /* it timed out, or lost a peer */
    bool fresh;   /* what is known of it is its latest */
    bool counted; /* so are its communicators, and none is missing */

    const struct rank_wait *wait; /* the first that holds it, or NULL */
    int64_t wait_order;           /* of its own call in that */
    bool creating; /* it has begun to make a communicator, and not been seen to end */
    bool blamed;
};
typedef LIST(struct job_rank *) rank_set;

/* A rank in one communicator. */
struct member {
    struct job_rank *rank;
    const struct communicator *view;
    struct group *group;
    bool counted; /* a call that its counts lack was not made */
};

/* A communicator, as all of its ranks see it. */
struct group {
    const struct communicator *example;
    LIST(struct member *) members; /* by their rank in it */
    int64_t size, completed;       /* the most that any of them knows of */
    bool has_wait;
    bool ambiguous; /* several communicators have its id */
};

/* An operation that some ranks have begun, and that cannot end without some others. */
struct rank_wait {
    enum wait_subject {
        WAIT_FOR_COLLECTIVE,
        WAIT_FOR_TRANSFER,
        WAIT_FOR_CREATION,
        WAIT_BY_STACK,
    } subject;
    const struct group *group;          /* NULL by a stack */
    const struct collective_call *call; /* the first waiter's, or NULL */
    const char *operation;              /* or NULL */
    int64_t sequence, order;            /* each may be UNKNOWN; `order` is the first waiter's */
    const python_stack *stack;          /* never NULL */
    rank_set waiting, missing;
    bool guessed;       /* the missing ranks may not all be due there */
    bool unfinished;    /* a rank asked, and was told that it had not ended */
    rank_set held_back; /* of the waiting, those whose streams have not got to it */
};
typedef LIST(struct rank_wait *) wait_list;

struct ranked_job {
    struct arena *arena;
    const struct run *run;
    const struct job_ending *ending; /* NULL while it runs */
    rank_set ranks;                  /* in order */
    LIST(struct group *) groups;
    struct table groups_by_id;
    int64_t world_size;
    double stuck_after;
    bool only_logged;  /* no rank was traced or sampled */
    bool running;      /* it is sampled as it runs */
    bool asked_to_end; /* by a signal from outside, or by --kill-on-stall */
    bool gave_up;      /* some rank timed out, or lost a peer */
    bool rewound;      /* some ranks have an `in_hang`, and the rest may have run on since */
    wait_list waits;
};

/* ranks.c. `samples` may be NULL, and the last two are for a job that is sampled as it runs. */
struct ranked_job *gather_ranks(const struct run *run, const diagnosis_list *samples,
                                const outcome_list *outcomes, const struct job_ending *ending);

/* occupation.c */
void find_freshness(const struct ranked_job *job, struct job_rank *rank);
void find_occupation(const struct ranked_job *job, struct job_rank *rank);
bool aborted_a_communicator(const struct process *process);
void find_finished_ranks(const struct ranked_job *job);
void set_occupation(struct job_rank *rank, const struct process_diagnosis *sample);

/* rewind.c */
void rewind_to_before_aborts(struct ranked_job *job);
/* NULL unless the sample has all of its counts. */
const struct communicator *view_in_sample(const struct process_sample *sample, uint64_t id);

/* groups.c */
void join_communicators(struct ranked_job *job);
/* A log seldom gives a group's size, so it is taken from the ranks that are heard of. */
void size_logged_groups(struct ranked_job *job);
struct member *member_of(const struct group *group, int64_t rank_in_group);
bool is_transfer(const struct collective_call *call);
bool ends_for_all_at_once(const struct collective_call *call);
/* The same for all the calls that make up one collective, or for a send and its receive. */
struct operation_key {
    int64_t group, sequence, sender, receiver;
};
struct operation_key key_of_call(const struct member *member, const struct collective_call *call);
const struct collective_call *collective_numbered(const struct communicator *view,
                                                  int64_t sequence);
/* Whether no rank that made it knows it to be complete. */
bool call_is_open(const struct member *member, const struct collective_call *call);
/* Unknown where the job has not asked whether its calls have ended. */
enum answer has_open_call(const struct job_rank *rank);

/* waits.c: those that the ranks' counts prove. */
void find_waits(struct ranked_job *job);
struct rank_wait *new_wait(struct ranked_job *job, const struct member *waiter,
                           const struct collective_call *call);
void add_rank(struct arena *arena, rank_set *ranks, struct job_rank *rank);
bool is_among(const rank_set *ranks, const struct process *process);
bool is_creating(const struct job_rank *rank);
/* Sorts them, and drops repeats. */
void order_ranks(rank_set *ranks);

/* replay.c: what becomes of the open calls, if each rank runs its own in the order it made them. */
struct replay {
    wait_list blocked; /* those that could never start */
    wait_list first;   /* those that are the first open call of all their ranks */
};
struct replay replay_open_calls(struct ranked_job *job);
