#include "analyzer/rules/advice.h"
#include "analyzer/rules/assertion.h"
#include "analyzer/rules/causes/causes.h"
#include "analyzer/rules/job_xid.h"
#include "analyzer/rules/suspects.h"

static void explain_assertion(struct rule_context *context)
{
    struct assertion assertion = find_assertion(context);
    if (assertion.of_index)
        return;
    struct finding *finding;
    if (assertion.kind) {
        finding = propose_assertion(context, &assertion,
                                    assertion.text && !assertion.contested ? WEIGHT_CERTAIN
                                                                           : WEIGHT_LIKELY);
    } else {
        finding = propose(context, FINDING_OTHER_ASSERTION, WEIGHT_LIKELY, OTHER_ASSERTION);
        advise(finding, CHECK_AGAINST_ASSERTION);
    }
    quote_assertion(finding, context, &assertion);
    name_suspects(finding, context, assertion.kind);
    advise_against_toolkit(finding, context);
}

static const struct xid *application_xid(const struct rule_context *context)
{
    const struct xid *xid = find_xid(context);
    return xid && xid->meaning->blame == XID_APPLICATION ? xid : NULL;
}

static void propose_fault(struct rule_context *context, enum finding_id id, enum weight weight,
                          enum sentence detail)
{
    const struct xid *xid = application_xid(context);
    struct finding *finding =
        add_finding(context, id, weight, SAY_SENTENCE(context->arena, detail));
    if (xid) {
        enum weight confirmed = xid_may_be_foreign(context, xid) ? WEIGHT_POSSIBLE : WEIGHT_LIKELY;
        finding->weight = weight > confirmed ? weight : confirmed;
        because(finding, APPLICATION_XID, xid->number, xid->meaning->meaning);
    }
    advise(finding, RUN_SANITIZER);
    if (context->failure)
        name_suspects(finding, context, NULL);
    advise(finding, TEST_THAT_GPU);
    advise_against_toolkit(finding, context);
}

static void explain_timeout(struct rule_context *context)
{
    struct finding *finding =
        propose(context, FINDING_KERNEL_TIMEOUT, WEIGHT_POSSIBLE, KERNEL_TIMEOUT);
    advise(finding, AVOID_WATCHDOG,
           context->output->windows ? SAY(context->arena, RAISE_TDR) : NULL);
    name_suspects(finding, context, NULL);
}

void explain_kernel_fault(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    bool vague = symptom_is_vague(symptom);
    if (context->failure->context == CONTEXT_ALIVE && !symptom_is_sticky(symptom))
        rule_out(context, CAUSE_KERNEL_FAULT, CONTEXT_WAS_ALIVE);
    else if (symptom == SYMPTOM_ASSERTION || (vague && log_shows(context, SYMPTOM_ASSERTION)))
        explain_assertion(context);
    else if (symptom == SYMPTOM_ILLEGAL_ACCESS ||
             (vague && log_shows(context, SYMPTOM_ILLEGAL_ACCESS)))
        propose_fault(context, FINDING_ILLEGAL_ACCESS, WEIGHT_LIKELY, SENTENCE_ILLEGAL_ACCESS);
    else if (symptom == SYMPTOM_ILLEGAL_INSTRUCTION)
        propose_fault(context, FINDING_ILLEGAL_INSTRUCTION, WEIGHT_POSSIBLE,
                      SENTENCE_ILLEGAL_INSTRUCTION);
    else if (symptom == SYMPTOM_TIMEOUT)
        explain_timeout(context);
    else if (symptom == SYMPTOM_LAUNCH_FAILURE || (vague && application_xid(context)))
        propose_fault(context, FINDING_KERNEL_FAULTED, WEIGHT_CANDIDATE, SENTENCE_KERNEL_FAULTED);
}

void check_kernel_fault(struct rule_context *context)
{
    if (application_xid(context))
        propose_fault(context, FINDING_KERNEL_FAULTED, WEIGHT_CANDIDATE, SENTENCE_KERNEL_FAULTED);
}

/* A process may end before any call has told it of the fault. Only an Xid with its pid counts. */
void check_unreported_fault(struct rule_context *context)
{
    const struct xid *xid = context->process->traced ? find_own_application_xid(context) : NULL;
    if (!xid)
        return;
    struct finding *finding =
        propose(context, FINDING_KERNEL_FAULTED, WEIGHT_POSSIBLE, KERNEL_FAULTED);
    because(finding, XID_BUT_NO_FAILURE, xid->number, xid->meaning->meaning);
    advise(finding, RUN_SANITIZER);
}
