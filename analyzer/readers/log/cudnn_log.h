/*
 * cuDNN's own log (CUDNN_LOGLEVEL_DBG, or CUDNN_LOGINFO_DBG and CUDNN_LOGERR_DBG before 9):
 *
 *   I! CuDNN (v8902) function cudnnConvolutionForward() called:
 *   i!     xDesc: type=cudnnTensorDescriptor_t:
 *   i!         dimA: type=int; val=[32,3,224,224];
 *   E! CuDNN (v8902) function cudnnConvolutionForward() called:
 *   e!         Error: CUDNN_STATUS_BAD_PARAM; Reason: dimA[i] <= 0
 */
#pragma once

#include "analyzer/readers/log/statuses.h"

/* The call whose entry is being read. All zeros is the start. */
struct cudnn_call {
    char name[64];
    bool in_tensor;
    struct logged_tensor {
        char role[16];
        const char *dtype;
        int64_t dims[8];
        size_t rank;
    } tensors[4];
    size_t tensor_count;
    int64_t groups;
};

void add_cudnn_log_keywords(struct matcher *matcher);

bool is_cudnn_log(const struct line *line);

/* Reads such a line. True if it reports an error. */
bool read_cudnn_log(struct cudnn_call *call, struct status_cache *cache, struct line *line,
                    struct parsed_error *error);

/* Of the error that was just read; the reason, and `call`, may be NULL. */
const char *cudnn_log_reason(struct arena *arena, const struct line *line);
struct shapes cudnn_log_shapes(struct arena *arena, const struct cudnn_call *call);
