/* The half of `driver-fault` that lies in the GPU itself: Xids, ECC errors and lost devices. */
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/coverage.h"
#include "analyzer/rules/job_xid.h"

static struct finding *propose_hardware(struct rule_context *context, enum finding_id id,
                                        enum weight weight, const struct message *detail,
                                        enum sentence remedy)
{
    struct finding *finding = add_finding(context, id, weight, detail);
    add_advice(finding, SAY_SENTENCE(context->arena, remedy));
    advise_against(finding, SKIP_CODE_CHANGES);
    return finding;
}

static void weigh_xid(struct rule_context *context, enum weight weight)
{
    const struct xid *xid = find_xid(context);
    const struct xid_meaning *meaning = xid ? xid->meaning : NULL;
    if (!xid || meaning->blame == XID_APPLICATION)
        return;
    if (meaning->blame == XID_UNDECIDED) {
        struct finding *finding = propose(context, FINDING_HARDWARE_XID, WEIGHT_CANDIDATE,
                                          XID_LOGGED, xid->number, meaning->meaning);
        add_evidence(finding, finding->detail);
        return;
    }
    bool contained = meaning->blame == XID_CONTAINED;
    bool proved = xid->time != UNKNOWN && context->process->traced && weight >= WEIGHT_STRONG &&
                  !(meaning->flags & XID_OR_KERNEL) &&
                  !(contained && xid_may_be_foreign(context, xid));
    struct finding *finding =
        propose_hardware(context, contained ? FINDING_CONTAINED_ERROR : FINDING_HARDWARE_XID,
                         proved ? WEIGHT_CERTAIN : weight,
                         SAY(context->arena, XID, meaning->meaning, xid->number), meaning->remedy);
    if (xid->text)
        because(finding, KERNEL_LOG_SAYS, xid->text);
    if (meaning->flags & XID_OR_KERNEL) {
        finding->skip.count = 0;
        advise(finding, OR_KERNEL_HANGS);
    }
}

static void weigh_lost_gpu(struct rule_context *context, enum weight weight)
{
    const struct setup *setup = &context->setup;
    const struct gpu *lost = setup->gpu && setup->gpu->lost ? setup->gpu : NULL;
    if (!setup->gpu && setup->snapshot)
        LIST_EACH (gpu, &setup->snapshot->gpus)
            if (gpu->lost && !lost)
                lost = gpu;
    if (!lost && !log_shows(context, SYMPTOM_GPU_LOST))
        return;
    struct finding *finding = propose_hardware(
        context, FINDING_GPU_LOST, weight, SAY(context->arena, GPU_LOST), SENTENCE_CHECK_SEATING);
    quote_log(finding, context, SYMPTOM_GPU_LOST);
    if (lost)
        because(finding, REPORTED_LOST, lost->index);
}

static int64_t ecc_errors_in(const struct gpu_snapshot *snapshot, const struct gpu *wanted)
{
    LIST_EACH (gpu, &snapshot->gpus)
        if (wanted->uuid ? text_equals(gpu->uuid, wanted->uuid) : gpu->index == wanted->index)
            return gpu->uncorrected_ecc_errors;
    return UNKNOWN;
}

struct ecc_counts {
    int64_t before, after;
};

/* From the first snapshot, if it was taken before the failure, and from the first one after it. */
static struct ecc_counts count_ecc_errors(const struct rule_context *context)
{
    const struct gpu *gpu = context->setup.gpu;
    const struct gpu_snapshot *first = context->host->snapshots.items;
    double time = context->failure ? context->failure->first_time : context->process->end_time;
    struct ecc_counts counts = {UNKNOWN, gpu->uncorrected_ecc_errors};
    if (context->host->snapshots.count > 1 && !first->at_failure &&
        (time == UNKNOWN || first->time < time))
        counts.before = ecc_errors_in(first, gpu);
    LIST_EACH (snapshot, &context->host->snapshots)
        if (time != UNKNOWN && snapshot->time >= time) {
            counts.after = ecc_errors_in(snapshot, gpu);
            break;
        }
    return counts;
}

/* The count runs from the driver's loading, and recent GPUs contain such errors and go on working.
 */
static void weigh_ecc_count(struct rule_context *context, enum weight weight)
{
    const struct gpu *gpu = context->setup.gpu;
    if (!gpu || context->root.symptom == SYMPTOM_ECC)
        return;
    struct ecc_counts counts = count_ecc_errors(context);
    if (counts.after <= 0 || counts.after <= counts.before)
        return;
    bool rose = counts.before != UNKNOWN;
    enum weight at_most = rose                                           ? WEIGHT_CORROBORATED
                          : context->process->traced || context->failure ? WEIGHT_WEAK
                                                                         : WEIGHT_POSSIBLE;
    struct finding *finding =
        propose_hardware(context, FINDING_ECC_ERROR, lighter(weight, at_most),
                         SAY(context->arena, HAD_ECC_ERRORS), SENTENCE_CHECK_GPU_MEMORY);
    if (rose)
        because(finding, ECC_COUNT_ROSE, gpu->index, counts.before, counts.after);
    else
        because(finding, ECC_COUNT, counts.after, gpu->index);
}

/* `weight` is for a sign that may be older than the failure, or of another GPU. */
static bool weigh_host(struct rule_context *context, enum weight weight)
{
    size_t before = context->findings.count;
    weigh_xid(context, weight);
    weigh_lost_gpu(context, weight);
    weigh_ecc_count(context, weight);
    return context->findings.count > before;
}

void explain_hardware(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    bool vague = symptom_is_vague(symptom);
    bool could_be = vague || symptom == SYMPTOM_NO_DEVICE ||
                    (symptom_is_sticky(symptom) && symptom != SYMPTOM_ASSERTION);
    bool signs = weigh_host(context, could_be ? WEIGHT_STRONG : WEIGHT_CANDIDATE);
    bool contained = signs && context->findings.items[0]->id == FINDING_CONTAINED_ERROR;

    if (!contained && (symptom == SYMPTOM_ECC || (vague && log_shows(context, SYMPTOM_ECC)))) {
        quote_log(propose_hardware(context, FINDING_ECC_ERROR,
                                   vague ? WEIGHT_STRONG : WEIGHT_CERTAIN,
                                   SAY(context->arena, ECC_ERROR), SENTENCE_CHECK_GPU_MEMORY),
                  context, SYMPTOM_ECC);
    } else if (symptom == SYMPTOM_NVLINK) {
        propose_hardware(context, FINDING_NVLINK_ERROR, WEIGHT_STRONG,
                         SAY(context->arena, NVLINK_ERROR), SENTENCE_CHECK_LINKS);
    } else if (could_be && !signs && !premises_hold(context, NULL, KERNEL_LOG_KNOWN)) {
        /* The host's own list says why the kernel log was not read. */
        if (!context->host->unchecked.count)
            leave_unchecked_for(context, CAUSE_DRIVER_FAULT, KERNEL_LOG_UNREAD);
    } else if (could_be && !signs) {
        /* A GPU that will not start may have failed before the part of the log that was read. */
        if (!symptom_is_at_start(symptom))
            rule_out(context, CAUSE_DRIVER_FAULT, NO_HARDWARE_XID);
    }
}

void check_hardware(struct rule_context *context)
{
    weigh_host(context, WEIGHT_CORROBORATED);
}
