#include "analyzer/knowledge/cudnn_support.h"
#include "analyzer/rules/advice.h"
#include "analyzer/rules/architecture_fit.h"
#include "analyzer/rules/causes/causes.h"

enum {
    FIRST_WITH_BFLOAT16 = 80,
    HOPPER = 90,
    /* Builds for a CUDA before this are old enough to lack most GPUs in use. */
    OLD_CUDA = 11000,
    CUDA_OF_ADA = 11080,
    CUDA_OF_NEWEST_GENERATION = 12080,
};

/* cuDNN states the newest GPU that it knows; a later one of the same family still runs. */
static const struct library *cudnn_predating_gpu(const struct rule_context *context)
{
    const struct library *cudnn = process_library(context->process, LIBRARY_CUDNN);
    return cudnn && cudnn->max_compute_capability > 0 &&
                   cudnn->max_compute_capability < architecture_family(context->setup.capability)
               ? cudnn
               : NULL;
}

static const struct cudnn_limit *dropped_by_cudnn(const struct rule_context *context)
{
    bool in_cudnn = symptom_has(context->root.symptom, IS_IN_CUDNN) ||
                    failure_is(context->failure, ROLE_CUDNN_STATUS);
    return in_cudnn ? cudnn_limit_for(context->setup.cudnn_version, context->setup.capability)
                    : NULL;
}

static bool past_official_builds(const struct setup *setup)
{
    return setup->capability != UNKNOWN && setup->capability < setup->framework->drops.below &&
           setup->build_oldest >= setup->framework->drops.cuda;
}

/* A trace has the libraries themselves to go by. */
static bool dropped_by_framework(const struct rule_context *context)
{
    return past_official_builds(&context->setup) && !context->setup.build_guessed &&
           !context->observed;
}

static bool is_dropped(const struct rule_context *context)
{
    return dropped_by_cudnn(context) || dropped_by_framework(context);
}

static bool gpu_is_older_than_code(const struct device_code *code, int64_t capability)
{
    int64_t newest = 0;
    LIST_EACH (group, &code->groups) {
        if (code_group_fit(group, capability) != FIT_NONE)
            return false;
        LIST_EACH (image, &group->images)
            newest = image->architecture > newest ? image->architecture : newest;
    }
    return capability < newest;
}

static void advise_fitting_build(struct finding *finding, const struct rule_context *context,
                                 const struct architecture_fit *fit)
{
    const struct setup *setup = &context->setup;
    int64_t capability = setup->capability;
    int64_t first = architecture_first_cuda(capability), last = architecture_last_cuda(capability);
    bool dropped = fit->code && gpu_is_older_than_code(fit->code, capability);
    if (fit->version == VERSION_TOO_NEW) {
        advise_older_build(finding, context, last);
    } else if (fit->version == VERSION_FITS || dropped || first == UNKNOWN) {
        advise(finding, USE_BUILD_FOR_GPU, capability,
               last == UNKNOWN ? NULL : SAY(context->arena, AN_OLDER_BUILD),
               framework_says(context, ADVICE_COMPILE_FOR_GPU, capability));
        if (past_official_builds(setup) && last > setup->framework->drops.cuda)
            advise_older_build(finding, context, setup->framework->drops.last_cuda);
    } else {
        advise_newer_build(finding, context, first);
    }
}

static void explain_version(struct finding *finding, struct rule_context *context,
                            const struct architecture_fit *fit)
{
    const struct setup *setup = &context->setup;
    int64_t gpu = setup->capability;
    if (fit->version == VERSION_TOO_NEW) {
        restate(finding, FINDING_GPU_TOO_OLD, GPU_TOO_OLD, gpu, setup->build);
        because(finding, LAST_CUDA_FOR_GPU, architecture_last_cuda(gpu), gpu);
    } else if (fit->version == VERSION_TOO_OLD || fit->version == VERSION_SIBLING_CODE) {
        restate(finding, FINDING_GPU_TOO_NEW, GPU_TOO_NEW, gpu, setup->build);
        because(finding, FIRST_CUDA_FOR_GPU, gpu, architecture_first_cuda(gpu));
    }
    if (!setup->build_guessed || fit->version == VERSION_FITS)
        return;
    enum sentence source = setup->framework_version    ? SENTENCE_FROM_RELEASE
                           : context->output->built_at ? SENTENCE_FROM_AGE
                                                       : SENTENCE_FROM_TOOLKIT;
    leave_unchecked(context, BUILD_GUESSED, SAY_SENTENCE(context->arena, source));
}

static void explain_code(struct finding *finding, const struct rule_context *context,
                         const struct architecture_fit *fit)
{
    struct arena *arena = context->arena;
    int64_t gpu = context->setup.capability;
    if (!fit->lacks_code)
        return;
    restate(finding, finding->id, LIBRARY_LACKS_CODE,
            fit->code->path ? SAY(arena, FILE_NAME, fit->code->path) : SAY(arena, THIS_BUILD), gpu,
            device_code_summary_for(arena, fit->code, gpu));
    if (context->setup.build)
        because(finding, BUILD_IS_FOR, context->setup.build);
    if (fit->code_fit == FIT_PTX)
        because(finding, PTX_TAKES_LONG);
}

static void explain_support(struct finding *finding, const struct rule_context *context,
                            const struct architecture_fit *fit)
{
    const struct setup *setup = &context->setup;
    const struct library *cudnn = cudnn_predating_gpu(context);
    const struct cudnn_limit *limit = dropped_by_cudnn(context);
    if (cudnn)
        because(finding, CUDNN_PREDATES_GPU, cudnn->max_compute_capability);
    if (limit && limit->last_version)
        advise(finding, INSTALL_OLDER_CUDNN, limit->last_version);
    if (fit->version == VERSION_TOO_NEW)
        return;
    if (limit && limit->from_version)
        because(finding, CUDNN_DROPS_GPU, setup->cudnn_version, setup->capability);
    else if (limit)
        because(finding, NO_CUDNN_FOR_GPU, setup->capability);
    else if (dropped_by_framework(context))
        because(finding, FRAMEWORK_DROPS_GPU, setup->framework->name, setup->framework->drops.cuda,
                setup->capability);
}

static struct finding *propose_mismatch(struct rule_context *context,
                                        const struct architecture_fit *fit, enum weight weight)
{
    const struct setup *setup = &context->setup;
    struct finding *finding = propose(context, FINDING_NO_CODE, weight, NO_CODE, setup->capability);
    quote_log(finding, context, SYMPTOM_UNSUPPORTED_GPU);
    quote_log(finding, context, SYMPTOM_PTX_COMPILATION);
    if (symptom_is_vague(context->root.symptom))
        quote_log(finding, context, SYMPTOM_BAD_CODE);
    advise_against_toolkit(finding, context);
    advise_against(finding, SKIP_NEWER_DRIVER);
    if (setup->capability == UNKNOWN) {
        advise(finding, COMPARE_ARCHITECTURES);
        leave_unchecked_for(context, CAUSE_ARCH_MISMATCH, GPU_MODEL);
        return finding;
    }
    if (setup->gpu_name)
        because(finding, GPU_IS, setup->gpu_name, setup->capability);
    explain_version(finding, context, fit);
    explain_code(finding, context, fit);
    explain_support(finding, context, fit);
    advise_fitting_build(finding, context, fit);
    return finding;
}

static void rule_out_or_leave(struct rule_context *context, const struct architecture_fit *fit)
{
    const struct setup *setup = &context->setup;
    /* The framework's build says nothing of the kernels that another program brings. */
    if (context->failure && programs_with(context->failure->programs, OWN_BUILD))
        return;
    if (fit->code && !fit->lacks_code && !fit->wrong_version)
        rule_out(context, CAUSE_ARCH_MISMATCH, CODE_PRESENT, setup->capability);
    else if (fit->version == VERSION_FITS && !setup->build_guessed && setup->capability >= 60)
        rule_out(context, CAUSE_ARCH_MISMATCH, BUILD_SUPPORTS_GPU, setup->build, setup->capability);
    else if (!symptom_is_vague(context->root.symptom) || fit->version != VERSION_UNKNOWN)
        return;
    else if (setup->capability == UNKNOWN)
        leave_unchecked_for(context, CAUSE_ARCH_MISMATCH, GPU_NOT_KNOWN);
    else
        leave_unchecked_for(context, CAUSE_ARCH_MISMATCH, BUILD_NOT_KNOWN);
}

/* The ways in which code that was never meant for a GPU has been seen to fail on it. */
static bool can_hide_mismatch(enum symptom symptom)
{
    return (symptom_is_vague(symptom) && !symptom_is_at_start(symptom)) ||
           symptom == SYMPTOM_ILLEGAL_ACCESS || symptom == SYMPTOM_ILLEGAL_INSTRUCTION ||
           symptom == SYMPTOM_NOT_SUPPORTED || symptom == SYMPTOM_BAD_PARAM;
}

/* Whether the symptom points to a cause of its own, which a mismatch would have to displace. */
static bool has_own_cause(const struct rule_context *context, const struct architecture_fit *fit)
{
    enum symptom symptom = context->root.symptom;
    /* A library refuses sound parameters too, on a GPU that it was not made for. */
    if (symptom == SYMPTOM_BAD_PARAM || symptom == SYMPTOM_NOT_SUPPORTED)
        return context->setup.build_guessed || !(fit->wrong_version || is_dropped(context));
    return !symptom_is_vague(symptom) || symptom == SYMPTOM_DNN_ALLOC ||
           symptom == SYMPTOM_BLAS_ALLOC;
}

static enum weight weigh_wrong_version(const struct rule_context *context,
                                       const struct architecture_fit *fit)
{
    if (!has_own_cause(context, fit) && !context->setup.mixed_gpus)
        return fit->lacks_code ? WEIGHT_STRONG : WEIGHT_CORROBORATED;
    return fit->lacks_code && !symptom_is_sticky(context->root.symptom) ? WEIGHT_CORROBORATED
                                                                        : WEIGHT_PLAUSIBLE;
}

/* The build's version is not known, but the GPU is so new or the rest so old that it may not fit.
 */
static bool build_may_predate_gpu(const struct rule_context *context)
{
    const struct setup *setup = &context->setup;
    int64_t needed = architecture_first_cuda(setup->capability);
    /* The toolkit is not the build, but people tend to pick a build that matches theirs. */
    int64_t toolkit = context->output->toolkit_cuda;
    bool old_toolkit = toolkit > 0 && toolkit < needed && toolkit < OLD_CUDA;
    bool old_release =
        setup->build && setup->build_newest < OLD_CUDA && setup->capability != UNKNOWN;
    return old_toolkit || old_release ||
           needed >= (context->root.symptom == SYMPTOM_MATH_LIBRARY ? CUDA_OF_ADA
                                                                    : CUDA_OF_NEWEST_GENERATION);
}

/* For a failure that does not itself say that code is missing. */
static enum weight weigh_disguise(const struct rule_context *context,
                                  const struct architecture_fit *fit)
{
    bool own_cause = has_own_cause(context, fit);
    if (log_shows(context, SYMPTOM_UNSUPPORTED_GPU) || log_shows(context, SYMPTOM_NO_CODE) ||
        (fit->code && fit->code_fit == FIT_NONE))
        return WEIGHT_STRONG;
    if (fit->wrong_version || cudnn_predating_gpu(context) || is_dropped(context))
        return weigh_wrong_version(context, fit);
    /* A module that would not load leaves its kernels' handles invalid. */
    if (log_shows(context, SYMPTOM_BAD_CODE) && !own_cause && (!fit->code || fit->lacks_code))
        return WEIGHT_LIKELY;
    if (fit->lacks_code || log_shows(context, SYMPTOM_PTX_COMPILATION))
        return own_cause ? WEIGHT_CANDIDATE : WEIGHT_PLAUSIBLE;
    /* A family's code runs on a later member, except in the math libraries (pytorch/pytorch#88038).
     */
    if (fit->version == VERSION_SIBLING_CODE && context->root.symptom == SYMPTOM_MATH_LIBRARY)
        return WEIGHT_LIKELY;
    return fit->version == VERSION_UNKNOWN && !own_cause && build_may_predate_gpu(context)
               ? WEIGHT_CANDIDATE
               : WEIGHT_NONE;
}

static void explain_disguise(struct rule_context *context, const struct architecture_fit *fit,
                             bool shown)
{
    enum symptom symptom = context->root.symptom;
    bool warned = symptom_is_vague(symptom) && log_shows(context, SYMPTOM_UNSUPPORTED_GPU);
    enum weight weight =
        warned || can_hide_mismatch(symptom) ? weigh_disguise(context, fit) : WEIGHT_NONE;
    if (weight == WEIGHT_NONE) {
        rule_out_or_leave(context, fit);
        return;
    }
    struct finding *finding = propose_mismatch(context, fit, weight);
    if (weight == WEIGHT_CANDIDATE && !shown)
        restate(finding, finding->id, BUILD_MAY_PREDATE);
}

/* A kernel is also unknown to a runtime other than the one that it was compiled against. */
static enum weight weigh_bad_code(const struct rule_context *context,
                                  const struct architecture_fit *fit)
{
    if (fit->code || failure_is(context->failure, ROLE_IN_TRITON))
        return WEIGHT_CANDIDATE;
    if (fit->version == VERSION_FITS)
        return WEIGHT_POSSIBLE;
    bool has_rival =
        failure_is(context->failure, ROLE_UNKNOWN_KERNEL) && fit->version == VERSION_UNKNOWN;
    return has_rival ? WEIGHT_CANDIDATE : WEIGHT_LIKELY;
}

static bool lacks_feature(const struct rule_context *context)
{
    int64_t capability = context->setup.capability;
    return context->root.symptom == SYMPTOM_GPU_LACKS_FEATURE ||
           (context->root.symptom == SYMPTOM_BLAS_REFUSED &&
            failure_is(context->failure, ROLE_USES_BFLOAT16) && capability != UNKNOWN &&
            capability < FIRST_WITH_BFLOAT16);
}

/* Such a kernel's launch is refused on any other GPU, with a status that names no cause. */
static bool is_hopper_kernel_elsewhere(const struct rule_context *context)
{
    return failure_is(context->failure, ROLE_IN_HOPPER_KERNEL) &&
           context->root.symptom == SYMPTOM_INVALID_VALUE && context->setup.capability != HOPPER;
}

void explain_arch_mismatch(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    struct architecture_fit fit = fit_architecture(context);
    bool shown = fit.wrong_version || fit.lacks_code || log_shows(context, SYMPTOM_UNSUPPORTED_GPU);
    if (lacks_feature(context)) {
        struct finding *finding =
            propose(context, FINDING_MISSING_FEATURE, WEIGHT_LIKELY, MISSING_FEATURE);
        advise(finding, USE_PLAIN_TYPES);
    } else if (is_hopper_kernel_elsewhere(context)) {
        int64_t gpu = context->setup.capability;
        because(propose(context, FINDING_NO_CODE, gpu == UNKNOWN ? WEIGHT_POSSIBLE : WEIGHT_LIKELY,
                        NO_CODE, gpu),
                KERNEL_IS_FOR_HOPPER, gpu);
    } else if (symptom == SYMPTOM_NO_CODE) {
        propose_mismatch(context, &fit,
                         shown || (context->observed && !context->root.inner) ? WEIGHT_CERTAIN
                                                                              : WEIGHT_STRONG);
    } else if (symptom == SYMPTOM_BAD_CODE) {
        propose_mismatch(context, &fit, shown ? WEIGHT_STRONG : weigh_bad_code(context, &fit));
    } else if (symptom == SYMPTOM_UNSUPPORTED_GPU) {
        propose_mismatch(context, &fit, WEIGHT_STRONG);
    } else if (symptom == SYMPTOM_COMPILER_LACKS_GPU) {
        struct finding *finding = propose_mismatch(context, &fit, WEIGHT_STRONG);
        finding->id = FINDING_OLD_COMPILER;
        because(finding, COMPILER_LACKS_GPU);
        if (fit.version == VERSION_FITS)
            finding->skip.count = 0; /* then it is the system's compiler that is at fault */
    } else {
        explain_disguise(context, &fit, shown);
    }
}

void check_arch_mismatch(struct rule_context *context)
{
    struct architecture_fit fit = fit_architecture(context);
    bool in_doubt = context->setup.build_guessed || context->setup.mixed_gpus;
    if (fit.lacks_code)
        propose_mismatch(context, &fit, fit.code_fit == FIT_NONE ? WEIGHT_CERTAIN : WEIGHT_STRONG);
    else if (fit.wrong_version || cudnn_predating_gpu(context))
        propose_mismatch(context, &fit, in_doubt ? WEIGHT_POSSIBLE : WEIGHT_LIKELY);
    else if (log_shows(context, SYMPTOM_PTX_COMPILATION))
        propose_mismatch(context, &fit, WEIGHT_POSSIBLE);
    else
        rule_out_or_leave(context, &fit);
}
