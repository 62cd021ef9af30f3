/* A failed call of NCCL's. rules/collectives then weighs it against what the other ranks did. */
#include "analyzer/rules/causes/causes.h"

static void explain_network(struct rule_context *context)
{
    struct finding *finding;
    switch (context->failure->nccl_trouble) {
    case NCCL_TROUBLE_NO_INTERFACE:
        finding = propose(context, FINDING_NO_INTERFACE, WEIGHT_CERTAIN, NO_INTERFACE);
        advise(finding, NAME_THE_INTERFACE,
               process_setting(context->process, "NCCL_SOCKET_IFNAME"));
        break;
    case NCCL_TROUBLE_LOCKED_MEMORY:
        finding = propose(context, FINDING_LOCKED_MEMORY, WEIGHT_LIKELY, CANNOT_LOCK_MEMORY);
        advise(finding, RAISE_MEMLOCK);
        break;
    case NCCL_TROUBLE_RDMA:
        advise(propose(context, FINDING_RDMA, WEIGHT_LIKELY, RDMA_REFUSED), CHECK_RDMA);
        break;
    case NCCL_TROUBLE_UNREACHABLE:
        finding = propose(context, FINDING_UNREACHABLE, WEIGHT_LIKELY, CANNOT_CONNECT);
        advise(finding, NAME_THE_INTERFACE,
               process_setting(context->process, "NCCL_SOCKET_IFNAME"));
        advise(finding, CHECK_FIREWALL);
        break;
    case NCCL_TROUBLE_LINK:
        finding = propose(context, FINDING_LINK_FAILED, WEIGHT_LIKELY, LINK_FAILED);
        advise(finding, CHECK_NETWORK_LINK);
        break;
    case NCCL_TROUBLE_PEER_CLOSED:
        finding = propose(context, FINDING_CONNECTION_CLOSED, WEIGHT_CANDIDATE, CONNECTION_CLOSED);
        because(finding, PEERS_CLOSE_TOO);
        advise(finding, NAME_THE_INTERFACE,
               process_setting(context->process, "NCCL_SOCKET_IFNAME"));
        break;
    default:
        if (context->root.symptom == SYMPTOM_NCCL_SYSTEM ||
            context->root.symptom == SYMPTOM_NCCL_INTERNAL)
            advise(add_finding(context, FINDING_UNREACHABLE, WEIGHT_USUAL, NULL),
                   NAME_THE_INTERFACE, process_setting(context->process, "NCCL_SOCKET_IFNAME"));
        break;
    }
}

static void explain_refusal(struct rule_context *context)
{
    const struct failure *failure = context->failure;
    struct finding *finding =
        propose(context, FINDING_NCCL_REFUSED, failure->reason ? WEIGHT_LIKELY : WEIGHT_POSSIBLE,
                NCCL_REFUSED, failure->call);
    advise(finding, CORRECT_NCCL_CALL);
}

static void explain_shared_gpu(struct rule_context *context)
{
    advise(propose(context, FINDING_DUPLICATE_GPU, WEIGHT_CERTAIN, DUPLICATE_GPU),
           OWN_GPU_FOR_NCCL);
}

static void explain_shared_memory(struct rule_context *context)
{
    advise(propose(context, FINDING_SHM_FULL, WEIGHT_LIKELY, NCCL_LACKS_SHM), ENLARGE_SHM_FOR_NCCL);
}

static void explain_sizes(struct rule_context *context)
{
    advise(propose(context, FINDING_DIFFERENT_ARGUMENTS, WEIGHT_LIKELY, MESSAGE_TOO_LARGE),
           CHECK_EACH_CALL);
}

void explain_nccl(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    if (!symptom_has(symptom, IS_OF_NCCL))
        return;
    enum nccl_trouble trouble = context->failure->nccl_trouble;
    if (trouble == NCCL_TROUBLE_SHARED_GPU)
        explain_shared_gpu(context);
    else if (trouble == NCCL_TROUBLE_SHARED_MEMORY)
        explain_shared_memory(context);
    else if (trouble == NCCL_TROUBLE_SIZES)
        explain_sizes(context);
    else if (symptom == SYMPTOM_NCCL_ARGUMENT ||
             (symptom == SYMPTOM_NCCL_USAGE && trouble == NCCL_TROUBLE_UNSTATED))
        explain_refusal(context);
    else
        explain_network(context);
}
