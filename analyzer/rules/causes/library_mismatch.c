#include <stdlib.h>
#include <string.h>

#include "analyzer/knowledge/architectures.h"
#include "analyzer/knowledge/releases.h"
#include "analyzer/rules/advice.h"
#include "analyzer/rules/causes/causes.h"

static struct finding *propose_mismatch(struct rule_context *context, enum finding_id id,
                                        enum weight weight, const struct message *detail)
{
    struct finding *finding = add_finding(context, id, weight, detail);
    if (status_hides_cause(context))
        advise_against(finding, SKIP_DRIVER_AND_BATCH);
    return finding;
}

static const char *search_path(const struct rule_context *context)
{
    return context->output->windows ? "PATH" : "LD_LIBRARY_PATH";
}

static const struct message *name_framework(const struct rule_context *context,
                                            enum sentence otherwise)
{
    const char *name = context->setup.framework->name;
    return name ? SAY(context->arena, VERBATIM, name) : SAY_SENTENCE(context->arena, otherwise);
}

static void advise_one_set(struct finding *finding, const struct rule_context *context)
{
    const struct message *framework = name_framework(context, SENTENCE_THE_PROGRAM);
    if (context->setup.framework->flags & BRINGS_CUDA)
        advise(finding, REMOVE_OTHER_COPIES, search_path(context), framework);
    else
        advise(finding, INSTALL_ONE_SET, framework, search_path(context));
    if (context->process->traced || context->failure)
        advise(finding, DOCTOR_SHOWS_FILES);
}

/* cuDNN's parts must be of one release; pip's file names give only the major version. */
static bool propose_mixed_cudnn(struct rule_context *context, enum weight weight)
{
    const struct library *cudnn = process_library(context->process, LIBRARY_CUDNN)
                                      ?: process_library(context->process, LIBRARY_CUDNN_PART);
    if (!cudnn || !cudnn->path)
        return false;
    LIST_EACH (part, &context->process->libraries) {
        if (part->type != LIBRARY_CUDNN_PART || !part->path)
            continue;
        bool versioned = cudnn->version && part->version;
        /* Two major versions have different sonames, and live side by side. */
        if (versioned && strtol(cudnn->version, NULL, 10) != strtol(part->version, NULL, 10))
            continue;
        bool differs = versioned && version_compare(cudnn->version, part->version) != 0;
        bool in_full = versioned && !cudnn->major_only && !part->major_only;
        if (!differs && (in_full || libraries_share_folder(cudnn, part)))
            continue;
        struct finding *finding =
            differs ? propose_mismatch(context, FINDING_MIXED_CUDNN, weight,
                                       SAY(context->arena, CUDNN_VERSIONS_DIFFER))
                    : propose_mismatch(context, FINDING_MIXED_CUDNN, lighter(weight, WEIGHT_LIKELY),
                                       SAY(context->arena, CUDNN_FOLDERS_DIFFER));
        because(finding, FILE_VERSION, cudnn->path, cudnn->version);
        because(finding, FILE_VERSION, part->path, part->version);
        advise_one_set(finding, context);
        return true;
    }
    return false;
}

static bool propose_foreign_cudnn(struct rule_context *context, enum weight weight)
{
    const struct library *cudnn = process_library(context->process, LIBRARY_CUDNN);
    const struct library *runtime = NULL;
    if (!cudnn || cudnn->cuda_version <= 0)
        return false;
    LIST_EACH (library, &context->process->libraries) {
        int64_t version = cuda_version_of_text(library->version);
        if (library->type != LIBRARY_RUNTIME || version == UNKNOWN)
            continue;
        if (version / 1000 == cudnn->cuda_version / 1000)
            return false;
        runtime = library;
    }
    if (!runtime)
        return false;
    struct finding *finding = propose_mismatch(context, FINDING_LIBRARY_VERSIONS, weight,
                                               SAY(context->arena, CUDNN_FOR_OTHER_CUDA));
    because(finding, CUDNN_AND_RUNTIME, cudnn->path, cudnn->cuda_version, runtime->version);
    advise(finding, INSTALL_CUDNN_FOR, cuda_version_of_text(runtime->version) / 1000);
    return true;
}

static void propose_missing(struct rule_context *context, enum weight weight)
{
    const struct job_output *output = context->output;
    bool bitcode = text_equals(output->missing_library, "libdevice");
    const char *name = bitcode ? NULL : output->missing_library;
    const char *release = name ? release_of_library_file(context->arena, name) : NULL;
    struct finding *finding = propose_mismatch(context, FINDING_LIBRARY_MISSING, weight,
                                               name ? SAY(context->arena, FILE_WILL_NOT_LOAD, name)
                                                    : SAY(context->arena, LIBRARY_MISSING));
    quote_log(finding, context, SYMPTOM_LIBRARY_MISSING);
    if (output->missing_dependency)
        advise(finding, DLL_NEEDS_OTHERS);
    if (bitcode)
        advise(finding, INSTALL_LIBDEVICE);
    else if (release)
        advise(finding, INSTALL_RELEASE, release, name, search_path(context));
    else
        advise(finding, INSTALL_FOR_BUILD, search_path(context));
    if (release)
        advise_against(finding, SKIP_SYMLINK);
}

static void propose_versions(struct rule_context *context, enum weight weight)
{
    struct finding *finding = propose_mismatch(context, FINDING_LIBRARY_VERSIONS, weight,
                                               SAY(context->arena, LIBRARIES_DO_NOT_FIT));
    if (context->failure->missing)
        restate(finding, finding->id, FUNCTION_MISSING, context->failure->call);
    quote_log(finding, context, SYMPTOM_LIBRARY_VERSION);
    quote_log(finding, context, SYMPTOM_LIBRARY_SUSPECTED);
    if (context->output->wanted_cudnn)
        advise(finding, INSTALL_WANTED_CUDNN, context->output->wanted_cudnn);
    advise_one_set(finding, context);
}

static void propose_cpu_build(struct rule_context *context, enum weight weight)
{
    struct finding *finding =
        propose_mismatch(context, FINDING_CPU_BUILD, weight, SAY(context->arena, CPU_BUILD));
    quote_log(finding, context, SYMPTOM_CPU_BUILD);
    advise(finding, INSTALL_CUDA_BUILD, name_framework(context, SENTENCE_THE_FRAMEWORK));
    advise_against(finding, SKIP_TOOLKIT_FOR_CPU_BUILD);
}

/* Before CUDA 11, one runtime could not launch the kernels that another's compiler registered. */
static void explain_foreign_extension(struct rule_context *context)
{
    const struct setup *setup = &context->setup;
    int64_t toolkit = context->output->toolkit_cuda;
    if (!setup->build || setup->build_guessed || toolkit <= 0 || toolkit == setup->build_newest ||
        (toolkit >= 11000 && setup->build_newest >= 11000))
        return;
    struct finding *finding =
        propose_mismatch(context, FINDING_FOREIGN_EXTENSION, WEIGHT_CORROBORATED,
                         SAY(context->arena, FOREIGN_EXTENSION));
    because(finding, BUILD_AND_COMPILER, setup->build, toolkit);
    advise(finding, REBUILD_EXTENSION, setup->build);
}

/* For a failure that names no library: only what shows the libraries at fault counts. */
static void explain_by_circumstance(struct rule_context *context)
{
    enum symptom symptom = context->root.symptom;
    bool in_cudnn =
        failure_is(context->failure, ROLE_CUDNN_STATUS) || symptom_has(symptom, HIDES_CUDNN);
    if (log_shows(context, SYMPTOM_LIBRARY_VERSION))
        propose_versions(context, WEIGHT_STRONG);
    else if (log_shows(context, SYMPTOM_LIBRARY_MISSING))
        propose_missing(context,
                        in_cudnn || symptom == SYMPTOM_NO_CUDA ? WEIGHT_STRONG : WEIGHT_POSSIBLE);
    else if (log_shows(context, SYMPTOM_CPU_BUILD) && symptom == SYMPTOM_NO_CUDA)
        propose_cpu_build(context, WEIGHT_LIKELY);
    else if (log_shows(context, SYMPTOM_LIBRARY_SUSPECTED))
        propose_versions(context, WEIGHT_POSSIBLE);
    if (in_cudnn && !propose_mixed_cudnn(context, WEIGHT_CORROBORATED))
        propose_foreign_cudnn(context, WEIGHT_POSSIBLE);
}

void explain_library_mismatch(struct rule_context *context)
{
    const struct failure *failure = context->failure;
    enum symptom symptom = context->root.symptom;
    if (symptom == SYMPTOM_LIBRARY_VERSION) {
        bool stated = context->observed || failure_is(failure, ROLE_CUDNN_STATUS) ||
                      failure_is(failure, ROLE_STATES_VERSIONS);
        enum weight weight = stated ? WEIGHT_CERTAIN : WEIGHT_STRONG;
        if (failure->missing || !propose_mixed_cudnn(context, weight))
            propose_versions(context, weight);
    } else if (symptom == SYMPTOM_LIBRARY_MISSING) {
        propose_missing(context, WEIGHT_STRONG);
    } else if (symptom == SYMPTOM_BAD_CODE && failure_is(failure, ROLE_UNKNOWN_KERNEL)) {
        explain_foreign_extension(context);
    } else if (symptom == SYMPTOM_BAD_EXTENSION) {
        advise(propose(context, FINDING_FOREIGN_EXTENSION, WEIGHT_STRONG, EXTENSION_UNUSABLE),
               REBUILD_FOR_TORCH, "it");
    } else if (symptom == SYMPTOM_CPU_BUILD) {
        propose_cpu_build(context, WEIGHT_STRONG);
    } else if (symptom_is_vague(symptom) || symptom == SYMPTOM_NOT_SUPPORTED ||
               symptom == SYMPTOM_BAD_PARAM) {
        explain_by_circumstance(context);
    }
}

void check_library_mismatch(struct rule_context *context)
{
    if (!propose_mixed_cudnn(context, WEIGHT_STRONG) &&
        !propose_foreign_cudnn(context, WEIGHT_LIKELY) &&
        process_library(context->process, LIBRARY_CUDNN))
        rule_out(context, CAUSE_LIBRARY_MISMATCH, CUDNN_PARTS_FIT);
}
