/* The kinds that the rows of shim/calls give to calls. */
#pragma once

#include "common/live.h"

enum call_kind {
    KIND_OTHER = LIVE_CALL_OTHER,
    KIND_INIT = LIVE_CALL_INIT,
    KIND_LOAD = LIVE_CALL_LOAD,
    KIND_ALLOCATE = LIVE_CALL_ALLOCATE,
    KIND_SEARCH = LIVE_CALL_SEARCH,
    KIND_LAUNCH = LIVE_CALL_LAUNCH,
    KIND_COPY = LIVE_CALL_COPY,
    KIND_SYNC = LIVE_CALL_SYNC,
    KIND_QUERY = LIVE_CALL_QUERY,
    KIND_QUICK,   /* never waits, so the live state does not show it */
    KIND_LOOKUP,  /* starts no trace unless it fails */
    KIND_SILENT,  /* starts no trace, and has no status */
    KIND_PASSING, /* only its hook runs: it is not counted, and its status is not looked at */
};
