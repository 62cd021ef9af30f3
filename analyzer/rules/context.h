/* A rule's input and output: why this failure or, with none, what is wrong with this setup? */
#pragma once

#include "analyzer/rules/finding.h"
#include "analyzer/rules/root_error.h"
#include "analyzer/rules/setup.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

struct rule_context {
    struct arena *arena;
    const struct run *run;
    const struct job_output *output;
    const struct process *process;
    const struct host *host;        /* never NULL */
    const struct failure *failure;  /* may be NULL */
    const struct device_code *code; /* the only library to weigh, or NULL */
    bool observed;                  /* calls were seen to return, as opposed to read of in a log */
    struct root_error root;         /* harmless where there is no failure */
    struct setup setup;
    const struct memory_picture *memory;
    const struct memory_lines *memory_lines; /* as memory ran out; NULL if no line is known */

    LIST(struct finding *) findings;
    const struct message *ruled_out[CAUSE_COUNT]; /* why, for each cause that is */
    message_list unchecked;
    const struct message *unchecked_for[CAUSE_COUNT]; /* said only if that cause is a candidate */
};

/* Each ends with the name of a sentence and its arguments, as SAY() does. */
#define propose(context, id, weight, name, ...)                                                    \
    add_finding(context, id, weight, SAY((context)->arena, name, __VA_ARGS__))
#define rule_out(context, cause, name, ...)                                                        \
    ((context)->ruled_out[cause] = SAY((context)->arena, name, __VA_ARGS__))
#define leave_unchecked(context, name, ...)                                                        \
    add_message((context)->arena, &(context)->unchecked, SAY((context)->arena, name, __VA_ARGS__))

#define leave_unchecked_for(context, cause, name, ...)                                             \
    ((context)->unchecked_for[cause] = SAY((context)->arena, name, __VA_ARGS__))

struct finding *add_finding(struct rule_context *context, enum finding_id id, enum weight weight,
                            const struct message *detail);

/* Whether those lines are of a framework's large blocks, which it divides among tensors unseen. */
bool pool_hides_lines(const struct rule_context *context);

/* The heaviest finding, or NULL. */
struct finding *best_finding(const struct rule_context *context);

/* Whether a line of the logs shows the symptom. */
bool log_shows(const struct rule_context *context, enum symptom symptom);

/* Adds that line as evidence, if there is one. */
void quote_log(struct finding *finding, const struct rule_context *context, enum symptom symptom);

/* The framework's own words on a topic, with their arguments; NULL if it has none. */
#define framework_says(context, topic, ...)                                                        \
    SAY_SENTENCE((context)->arena, framework_advice((context)->setup.framework, topic), __VA_ARGS__)
