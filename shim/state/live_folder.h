/* This user's live states in the shared-memory folder, taken together. */
#pragma once

#include "shim/base/base.h"

#pragma GCC visibility push(hidden)

/* Per cent of the file system that they may fill. The rest is the job's. */
enum live_share {
    SHARE_FOR_THE_DEAD = 2, /* `report` wants the states of killed processes */
    SHARE_WITH_DETAIL = 4,  /* past it, a state does not grow */
    SHARE_IN_ALL = 6,       /* past it, a process gets none */
};

/* "cudnnwatch-UID-" */
const char *live_folder_prefix(void);

/* Removes the states of dead processes, oldest first, but for a few of the last day. */
void live_folder_tidy(void);

/* Whether the states would stay within the share if they grew by so much. */
bool live_folder_has_room(size_t bytes, enum live_share share);

#pragma GCC visibility pop
