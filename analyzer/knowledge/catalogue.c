#include "analyzer/knowledge/catalogue.h"

static const struct {
    const char *name, *title;
} causes[] = {
#define CAUSE(constant, name, title, meaning) {name, title},
#include "analyzer/knowledge/catalogue/index.def"
};

const struct finding_kind *finding_kind(enum finding_id id)
{
    static const struct finding_kind kinds[] = {
#define FINDING(constant, name, cause, action, meaning) {name, CAUSE_##cause, ACTION_##action},
#include "analyzer/knowledge/catalogue/index.def"
    };
    return &kinds[id];
}

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

const char *cause_title(enum cause cause)
{
    return causes[cause].title;
}

const char *action_name(enum action action)
{
    static const char *const names[] = {
        [ACTION_NONE] = "none",
        [ACTION_RETRY] = "retry",
        [ACTION_FIX_CODE] = "fix-code",
        [ACTION_FIX_ENVIRONMENT] = "fix-environment",
        [ACTION_DRAIN_NODE] = "drain-node",
        [ACTION_INVESTIGATE] = "investigate",
    };
    return names[action];
}
