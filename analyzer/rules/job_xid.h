#pragma once

#include "analyzer/rules/context.h"

/* The gravest Xid of this job's GPU, time and processes, or NULL. */
const struct xid *find_xid(const struct rule_context *context);

/* Whether it may be another job's all the same: it names a PID, which cannot be checked. */
bool xid_may_be_foreign(const struct rule_context *context, const struct xid *xid);

/* One that blames the application and has this very process's pid; NULL if there is none. */
const struct xid *find_own_application_xid(const struct rule_context *context);
