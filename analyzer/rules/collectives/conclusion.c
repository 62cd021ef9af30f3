/* Puts what was found of the ranks into the verdict. */
#include "analyzer/facts/ranges.h"
#include "analyzer/rules/collectives/blame.h"
#include "analyzer/rules/root_error.h"

enum {
    SAME_STEP_SECONDS = 30
};

struct stopped_collective *describe_stop(const struct ranked_job *job, struct blame *blame)
{
    struct arena *arena = job->arena;
    const struct rank_wait *wait = blame->wait;
    struct stopped_collective *stopped = &blame->stopped;
    stopped->operation = wait->operation;
    stopped->sequence = wait->sequence;
    stopped->communicator = wait->group ? wait->group->example->name : NULL;
    stopped->waiting = numbers_of(arena, &wait->waiting);
    stopped->missing = numbers_of(arena, &wait->missing);
    stopped->unseen = unseen_members(job, wait);
    const struct message *unseen =
        stopped->unseen.count
            ? SAY(arena, STALL_RANKS, stopped->unseen.count, number_ranges(arena, &stopped->unseen))
            : NULL;
    stopped->summary =
        blame->sides.count
            ? SAY(arena, STOPPED_APART, blame->place_in_sequence, blame->sides, unseen)
            : SAY(arena, STOPPED_AT, name_operation(job, wait), name_ranks(arena, &wait->waiting),
                  name_ranks(arena, &wait->missing), unseen);
    return stopped;
}

/* A rank that catches a lack of memory, and goes to its next batch, leaves the others behind. */
static void mention_caught_failure(const struct ranked_job *job, const struct blame *blame)
{
    const struct job_rank *rank = blame->culprits.items[0];
    const struct process_sample *sample = rank->in_hang ?: last_sample(rank->process);
    const struct failure *latest = NULL;
    LIST_EACH (failure, &rank->process->failures)
        if (sample && root_symptom(failure) == SYMPTOM_NO_MEMORY &&
            failure->time >= sample->time - sample->quiet_seconds - SAME_STEP_SECONDS)
            latest = failure;
    if (latest)
        because(blame->finding, CAUGHT_JUST_BEFORE, name_rank(job->arena, rank),
                name_position(job->arena, rank->process, &latest->python));
}

/* A log cannot tell a rank that came late from a link or a kernel that held it. */
static void add_logged_candidates(struct verdict *verdict, const struct ranked_job *job,
                                  const struct blame *blame)
{
    static const enum cause causes[] = {CAUSE_COLLECTIVE_MISMATCH, CAUSE_NETWORK_FAULT,
                                        CAUSE_KERNEL_FAULT, CAUSE_DRIVER_FAULT};
    for (size_t i = 0; verdict->cause == CAUSE_UNKNOWN && i < COUNT_OF(causes); i++)
        if (causes[i] != blame->rival)
            *LIST_PUSH(job->arena, &verdict->candidates) = causes[i];
    if (job->ending->peer_lost)
        add_message(job->arena, &verdict->evidence,
                    SAY(job->arena, LOG_SAYS, job->ending->peer_lost->quote));
}

void adopt_blame(struct verdict *verdict, const struct ranked_job *job, const struct blame *blame)
{
    struct finding *finding = blame->finding;
    bool out_of_step = finding->cause == CAUSE_COLLECTIVE_MISMATCH;
    if (out_of_step && blame->endless)
        advise_against(finding, SKIP_LONGER_TIMEOUT);
    else if (out_of_step && !finding->skip.count && finding->weight >= WEIGHT_LIKELY)
        advise_against(finding, SKIP_NETWORK);
    if (out_of_step && blame->names_rank)
        mention_caught_failure(job, blame);
    *verdict = (struct verdict){
        .cause = finding->cause,
        .finding = finding->id,
        .confidence = CONFIDENCE_CERTAIN,
        .action = finding_kind(finding->id)->action,
        .detail = finding->detail,
        .process = blame->names_rank ? blame->culprits.items[0]->process : NULL,
        .place = blame->stack ? user_place(blame->stack) : (struct user_place){0},
        .suspects = finding->suspects,
        .evidence = finding->evidence,
        .advice = finding->advice,
        .skip = finding->skip,
        .unchecked = out_of_step || job->only_logged ? (message_list){0} : verdict->unchecked,
        .failures = verdict->failures,
        .ending = ending_of_kind(ENDING_KIND_UNKNOWN),
        .stalled = true,
        .stalls = verdict->stalls,
    };
    verdict->where = verdict->place.line;
    limit_confidence(verdict, allow_for_unseen_ranks(job, blame, &verdict->unchecked));
    if (verdict->confidence == CONFIDENCE_POSSIBLE)
        verdict->skip = (message_list){0};
    if (verdict->cause != CAUSE_UNKNOWN)
        *LIST_PUSH(job->arena, &verdict->candidates) = verdict->cause;
    if (blame->rival)
        *LIST_PUSH(job->arena, &verdict->candidates) = blame->rival;
    if (job->only_logged) {
        add_logged_candidates(verdict, job, blame);
        return;
    }
    if (finding->id == FINDING_ALL_JOINED || finding->id == FINDING_SILENT_HOST)
        *LIST_PUSH(job->arena, &verdict->candidates) = CAUSE_NETWORK_FAULT;
    if (finding->id == FINDING_ALL_JOINED || finding->id == FINDING_EARLIER_KERNEL)
        *LIST_PUSH(job->arena, &verdict->candidates) = CAUSE_KERNEL_FAULT;
    if (finding->id == FINDING_ALL_JOINED || finding->id == FINDING_EARLIER_KERNEL)
        *LIST_PUSH(job->arena, &verdict->candidates) = CAUSE_DRIVER_FAULT;
}

static void note_that_all_joined(struct verdict *verdict, const struct ranked_job *job,
                                 const struct rank_wait *wait)
{
    add_message(job->arena, &verdict->evidence,
                SAY(job->arena, HAD_ALL_JOINED, name_operation(job, wait),
                    name_wait_position(job->arena, wait)));
    size_t kept = 0;
    LIST_EACH (cause, &verdict->candidates)
        if (*cause != CAUSE_COLLECTIVE_MISMATCH || *cause == verdict->cause)
            verdict->candidates.items[kept++] = *cause;
    verdict->candidates.count = kept;
    /* A watchdog's thread, which reads the error, has no line of its own. */
    if (!verdict->where && wait->subject != WAIT_FOR_TRANSFER) {
        verdict->place = user_place(wait->stack);
        verdict->where = verdict->place.line;
    }
}

/* A link also seems to fail when the rank at its other end has died. */
void weigh_lost_peer(struct verdict *verdict, const struct ranked_job *job,
                     const struct blame *blame)
{
    if (blame && blame->finding->id == FINDING_ALL_JOINED)
        note_that_all_joined(verdict, job, blame->wait);
    if (job->only_logged) {
        if (verdict->failure->nccl_trouble != NCCL_TROUBLE_SIZES)
            add_message(job->arena, &verdict->unchecked, SAY(job->arena, PEER_MAY_HAVE_DIED));
    } else if (list_unseen_endings(job, &verdict->unchecked))
        limit_confidence(verdict, CONFIDENCE_POSSIBLE);
    else if (job->ranks.count > 1)
        add_message(job->arena, &verdict->ruled_out, SAY(job->arena, NO_RANK_DIED_FIRST));
}
