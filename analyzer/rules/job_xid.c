#include "analyzer/rules/job_xid.h"

#include <stdlib.h>

enum {
    /* The kernel log's clock drifts from the wall clock, and a fault is noticed late. */
    XID_SECONDS_BEFORE_START = 10,
    XID_SECONDS_AFTER_FAILURE = 60,
    XID_SECONDS_BEFORE_FAILURE = 1800,
};

/* Xids give no function digit, and domains come in four digits or eight. */
static bool same_bus(const char *one, const char *other)
{
    for (int part = 0; part < 3; part++) {
        char *one_end, *other_end;
        if (strtoul(one, &one_end, 16) != strtoul(other, &other_end, 16))
            return false;
        one = one_end + (*one_end == ':');
        other = other_end + (*other_end == ':');
    }
    return true;
}

static bool in_time(const struct rule_context *context, const struct xid *xid)
{
    const struct process *process = context->process;
    if (xid->time == UNKNOWN || process->start_time == UNKNOWN)
        return true;
    /* A GPU that fell over before the job began is why the job cannot begin. */
    if (symptom_is_at_start(context->root.symptom) && xid->time < process->start_time)
        return xid->meaning->flags & XID_OUTLASTS_JOB;
    const struct failure *failure = context->failure;
    double end = failure && failure->time != UNKNOWN ? failure->time : process->end_time;
    double first = failure && failure->first_time != UNKNOWN ? failure->first_time : end;
    return xid->time >= process->start_time - XID_SECONDS_BEFORE_START &&
           (end == UNKNOWN || (xid->time <= end + XID_SECONDS_AFTER_FAILURE &&
                               xid->time >= first - XID_SECONDS_BEFORE_FAILURE));
}

/* The kernel log has the host's PIDs, which a process in a container does not know. */
static enum answer is_of_job(const struct rule_context *context, const struct xid *xid)
{
    if (xid->pid == UNKNOWN)
        return ANSWER_UNKNOWN;
    if (xid->pid == context->process->pid)
        return ANSWER_YES;
    if (!context->process->has_host_pid)
        return ANSWER_UNKNOWN;
    LIST_EACH (process, &context->run->facts->processes)
        if ((*process)->pid == xid->pid && text_equals((*process)->host, context->process->host))
            return ANSWER_YES;
    return ANSWER_NO;
}

static bool concerns_job(const struct rule_context *context, const struct xid *xid)
{
    const struct device *device = context->setup.device;
    if (device && device->pci_bus_id && xid->pci_bus_id &&
        !same_bus(device->pci_bus_id, xid->pci_bus_id))
        return false;
    enum xid_blame blame = xid->meaning->blame;
    bool ends_one_process = blame == XID_APPLICATION || blame == XID_CONTAINED;
    return in_time(context, xid) && !(ends_one_process && is_of_job(context, xid) == ANSWER_NO);
}

static int gravity_of(const struct xid *xid)
{
    static const int gravities[] = {[XID_HARMLESS] = 0,
                                    [XID_UNDECIDED] = 1,
                                    [XID_APPLICATION] = 2,
                                    [XID_CONTAINED] = 3,
                                    [XID_HARDWARE] = 4};
    return xid ? gravities[xid->meaning->blame] : 0;
}

const struct xid *find_xid(const struct rule_context *context)
{
    const struct host *hosts[] = {context->host, context->run->log_host};
    const struct xid *best = NULL;
    for (size_t i = 0; i < COUNT_OF(hosts) && hosts[i]; i++)
        LIST_EACH (xid, &hosts[i]->xids)
            if (gravity_of(xid) > gravity_of(best) && concerns_job(context, xid))
                best = xid;
    return best;
}

const struct xid *find_own_application_xid(const struct rule_context *context)
{
    const struct host *hosts[] = {context->host, context->run->log_host};
    for (size_t i = 0; i < COUNT_OF(hosts) && hosts[i]; i++)
        LIST_EACH (xid, &hosts[i]->xids)
            if (xid->meaning->blame == XID_APPLICATION && xid->pid == context->process->pid &&
                concerns_job(context, xid))
                return xid;
    return NULL;
}

bool xid_may_be_foreign(const struct rule_context *context, const struct xid *xid)
{
    return context->process->traced && xid->pid != UNKNOWN && is_of_job(context, xid) != ANSWER_YES;
}
