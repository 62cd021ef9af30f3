#include "shim/calls/table.h"

#define SONAME(...)
#define CALL(symbol, name, library, kind, per_thread, first, last)                                 \
    {#symbol, name, LIBRARY_##library, KIND_##kind, per_thread, first, last},
const struct call_row call_rows[CALL_COUNT] = {
#include "call_rows.def"
};
#undef CALL
#undef SONAME

#define CALL(...)
#define SONAME(library, stem, version, variant, unversioned)                                       \
    {stem, version, LIBRARY_##library, variant, unversioned},
static const struct soname sonames[] = {
#include "call_rows.def"
};
#undef CALL
#undef SONAME

static bool starts_like_a_call(const char *symbol)
{
#define SONAME(...)
#define CALL(...)
#define PREFIX(prefix)                                                                             \
    if (starts_with(symbol, prefix))                                                               \
        return true;
#include "call_rows.def"
    return false;
}

enum call call_named(const char *symbol)
{
    if (!starts_like_a_call(symbol))
        return CALL_COUNT;
    enum call call = 0;
    while (call < CALL_COUNT && !same_text(call_rows[call].symbol, symbol))
        call++;
    return call;
}

const struct soname *soname_of_variant(enum library_kind library, unsigned variant)
{
    const struct soname *soname = sonames;
    while (soname->library != library)
        soname++;
    return soname + variant;
}

AT_START bool soname_may_match(const char *file_name)
{
    for (size_t i = 0; i < COUNT_OF(sonames); i++) {
        if (sonames[i].variant)
            continue;
        const char *name = file_name, *stem = sonames[i].stem;
        while (*stem && *name == *stem)
            name++, stem++;
        if (!*stem && (*name == '.' || *name == '-'))
            return true;
    }
    return false;
}

const struct soname *soname_matching(const char *name)
{
    const char *version = strstr(name, ".so");
    if (version)
        version += strlen(starts_with(version, ".so.") ? ".so." : ".so");
    size_t stem_length = strcspn(name, "-.");
    for (size_t i = 0; version && i < COUNT_OF(sonames); i++)
        if (strlen(sonames[i].stem) == stem_length && starts_with(name, sonames[i].stem) &&
            strcmp(version, sonames[i].version) == 0)
            return &sonames[i];
    return NULL;
}

enum status_family soname_status_family(const struct soname *soname)
{
    switch (soname->library) {
    case LIBRARY_CUDNN:
        return soname->version[0] == '9' ? STATUS_CUDNN : STATUS_CUDNN_OLD;
    case LIBRARY_RUNTIME:
        return soname->version[0] == '9' || strcmp(soname->version, "10.0") == 0
                   ? STATUS_RUNTIME_OLD
                   : STATUS_RUNTIME;
    case LIBRARY_DRIVER:
        return STATUS_DRIVER;
    case LIBRARY_NCCL:
        return STATUS_NCCL;
    default:
        return STATUS_CUBLAS;
    }
}
