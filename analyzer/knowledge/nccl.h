/* What NCCL's own messages and type names mean. */
#pragma once

enum nccl_trouble {
    NCCL_TROUBLE_UNSTATED,
    NCCL_TROUBLE_SHARED_GPU,
    NCCL_TROUBLE_SHARED_MEMORY,
    NCCL_TROUBLE_LOCKED_MEMORY,
    NCCL_TROUBLE_NO_INTERFACE,
    NCCL_TROUBLE_RDMA,        /* InfiniBand, RoCE or a plugin refused a call */
    NCCL_TROUBLE_UNREACHABLE, /* a connection could not be made */
    NCCL_TROUBLE_LINK,        /* a transfer or a port failed */
    NCCL_TROUBLE_PEER_CLOSED, /* the other end went away, which a sound network reports too */
    NCCL_TROUBLE_SIZES,       /* a message was larger than its receiver expected */
};

/* Of the text that ncclGetLastError gives. */
enum nccl_trouble nccl_trouble_in(const char *text);

/* Of an element of a type such as "float32"; 0 if that is not known. */
int collective_dtype_bytes(const char *name);
