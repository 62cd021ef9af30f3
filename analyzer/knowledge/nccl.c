#include "analyzer/knowledge/nccl.h"

#include <string.h>

#include "analyzer/base/text.h"

/* From NCCL's sources, 2.7 to 2.32, and public reports. The first row with both parts wins. */
static const struct {
    const char *part, *other_part;
    enum nccl_trouble trouble;
} rows[] = {
    {"Duplicate GPU detected", "", NCCL_TROUBLE_SHARED_GPU},
    {"Multiple Ranks are using the same GPU", "", NCCL_TROUBLE_SHARED_GPU},
    {"creating shared memory segment", "", NCCL_TROUBLE_SHARED_MEMORY},
    {"failed to extend /dev/shm", "", NCCL_TROUBLE_SHARED_MEMORY},
    {"posix_fallocate", "No space left", NCCL_TROUBLE_SHARED_MEMORY},
    {"ibv_", "Cannot allocate memory", NCCL_TROUBLE_LOCKED_MEMORY},
    {"no socket interface found", "", NCCL_TROUBLE_NO_INTERFACE},
    {"no interface found", "", NCCL_TROUBLE_NO_INTERFACE},
    {"No usable listening interface", "", NCCL_TROUBLE_NO_INTERFACE},
    {"is neither AF_INET", "", NCCL_TROUBLE_NO_INTERFACE},
    {"message truncated", "", NCCL_TROUBLE_SIZES},
    {"collective mismatch error", "", NCCL_TROUBLE_SIZES},

    {"Connection closed by remote peer", "", NCCL_TROUBLE_PEER_CLOSED},
    {"Connection reset by peer", "", NCCL_TROUBLE_PEER_CLOSED},
    {"Connection refused", "", NCCL_TROUBLE_PEER_CLOSED},
    {"Broken pipe", "", NCCL_TROUBLE_PEER_CLOSED},

    {"ibv_modify_qp", "failed", NCCL_TROUBLE_UNREACHABLE},
    {"connect ", "No route to host", NCCL_TROUBLE_UNREACHABLE},
    {"connect ", "Network is unreachable", NCCL_TROUBLE_UNREACHABLE},
    {"connect ", "timed out", NCCL_TROUBLE_UNREACHABLE},
    {"connect ", "Software caused connection abort", NCCL_TROUBLE_UNREACHABLE},
    {"socketPollConnect", "no POLLOUT", NCCL_TROUBLE_UNREACHABLE},
    {"No route to host", "", NCCL_TROUBLE_LINK},
    {"Network is unreachable", "", NCCL_TROUBLE_LINK},
    {"Connection timed out", "", NCCL_TROUBLE_LINK},
    /* Of the completion errors, only exhausted retries are about the path. */
    {"Got completion", "RETRY_EXC_ERR", NCCL_TROUBLE_LINK},
    {"Got completion", "status=12 ", NCCL_TROUBLE_LINK},
    {"Got completion", "error 12,", NCCL_TROUBLE_LINK},
    {"NET/IB", "port error", NCCL_TROUBLE_LINK},
    {"Call to ibv_reg_", "failed", NCCL_TROUBLE_RDMA},
    {"Call to ibv_create_", "failed", NCCL_TROUBLE_RDMA},
    {"Failed to initialize any NET plugin", "", NCCL_TROUBLE_RDMA},
};

enum nccl_trouble nccl_trouble_in(const char *text)
{
    for (size_t i = 0; text && i < COUNT_OF(rows); i++)
        if (strcasestr(text, rows[i].part) && strcasestr(text, rows[i].other_part))
            return rows[i].trouble;
    return NCCL_TROUBLE_UNSTATED;
}

int collective_dtype_bytes(const char *name)
{
    if (text_ends_with(name, "int8") || text_starts_with(name, "float8"))
        return 1;
    if (text_ends_with(name, "16"))
        return 2;
    return text_ends_with(name, "32") ? 4 : text_ends_with(name, "64") ? 8 : 0;
}
