/* What an error outside the GPU says about why its process ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum host_error {
    HOST_ERROR_OTHER,
    HOST_ERROR_RELAYED,    /* a launcher's word that its child failed */
    HOST_ERROR_SECONDHAND, /* it often comes of another process's end, but need not */
    HOST_ERROR_PEER_LOST,  /* or timed out waiting for one */
    HOST_ERROR_INTERRUPT,
    HOST_ERROR_WORKER_DIED,
    HOST_ERROR_NO_MEMORY,
    HOST_ERROR_SHM_FULL,
    HOST_ERROR_DISK_FULL,
    HOST_ERROR_WRITE_FAILED, /* with no reason given */
};

/* Of an exception's line, from its name on. */
enum host_error host_error_of(const char *text);

/* What a rank's error says of the peer that it lost. */
struct peer_wait {
    bool out_of_step; /* it timed out, or they disagreed: no connection was closed */
    bool disagreed;
    int64_t awaited_rank; /* or UNKNOWN */
};

struct peer_wait peer_wait_in(const char *text);

/* The signal that the C library describes so ("Bus error") or that is named so ("SIGBUS"); or 0. */
int signal_called(const char *text);

/* "SIGKILL"; NULL for one that does not end jobs. */
const char *signal_name(int signal);

/* Whether it asks a job to end. SIGKILL does not: the OOM killer sends it too. */
bool signal_is_request(int signal);
