#include "analyzer/rules/advice.h"

#include "analyzer/knowledge/releases.h"

void advise_newer_build(struct finding *finding, const struct rule_context *context, int64_t cuda)
{
    const char *framework = context->setup.framework->name;
    advise(finding, INSTALL_NEWER_BUILD, framework, cuda, first_release_for_cuda(framework, cuda));
    int64_t driver_cuda = context->setup.driver_cuda;
    if (driver_cuda > 0 && !driver_runs_cuda(driver_cuda, cuda) && minimum_driver(cuda))
        advise(finding, THAT_BUILD_NEEDS_DRIVER, minimum_driver(cuda));
}

void advise_older_build(struct finding *finding, const struct rule_context *context, int64_t cuda)
{
    const struct framework *framework = context->setup.framework;
    advise(finding, INSTALL_OLDER_BUILD, framework->name, cuda);
    if (cuda >= framework->drops.last_cuda)
        add_advice(finding, framework_says(context, ADVICE_OLD_GPU_BUILD));
}

bool status_hides_cause(const struct rule_context *context)
{
    const struct failure *failure = context->failure;
    return failure &&
           (symptom_is_vague(failure->symptom) || failure_is(failure, ROLE_CUDNN_STATUS));
}

void advise_against_toolkit(struct finding *finding, const struct rule_context *context)
{
    /* People reinstall for a status that hides its cause, and for code that will not load. */
    if (finding->cause != CAUSE_ARCH_MISMATCH && !status_hides_cause(context))
        return;
    bool system_copy = false, libraries_known = false;
    LIST_EACH (library, &context->process->libraries) {
        if (library_kind_has(library->type, LIBRARY_IS_OF_DRIVER))
            continue;
        libraries_known = true;
        system_copy |= library->of_system;
    }
    const struct message *own_words =
        libraries_known ? NULL : framework_says(context, ADVICE_SKIP_TOOLKIT);
    if (libraries_known && !system_copy)
        advise_against(finding, SKIP_UNUSED_TOOLKIT);
    else if (own_words)
        add_skip(finding, own_words);
    else if (finding->cause != CAUSE_ARCH_MISMATCH)
        advise_against(finding, SKIP_CUDA_AND_CUDNN);
}
