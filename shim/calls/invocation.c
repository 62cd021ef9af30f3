#include "shim/calls/invocation.h"

#include "shim/base/peek.h"
#include "shim/bind/patch.h"
#include "shim/calls/abi.h"
#include "shim/state/intern.h"
#include "shim/state/operations.h"
#include "shim/state/thread.h"
#include "shim/trace/json.h"
#include "shim/trace/shapes.h"

live_text call_texts[CALL_COUNT];

struct binding *call_prepare(enum call id, unsigned variant, const void *caller)
{
    const struct call_row *row = &call_rows[id];
    struct binding *binding = binding_find(id, variant, caller);
    if (!binding)
        binding = (struct binding *)WITH_STACK(binding_make, id, variant, caller);
    if (row->library != LIBRARY_DRIVER) {
        if (binding->bypassed)
            return binding;
        if (self.opened_object && self.depth == 1)
            WITH_STACK(patch_new_objects);
    }
    if (row->kind <= KIND_QUICK && !self.slot)
        WITH_STACK(thread_begin);
    return binding;
}

void call_texts_intern(void)
{
    for (size_t call = 0; call < CALL_COUNT; call++)
        call_texts[call] = intern_bytes(call_rows[call].name, strlen(call_rows[call].name) + 1);
}

#define EACH_ARGUMENT(argument, arguments)                                                         \
    for (const struct argument *argument = (arguments); argument->role != ARGUMENT_END; argument++)

const struct argument *argument_with(const struct argument *arguments, enum argument_role role)
{
    EACH_ARGUMENT (argument, arguments)
        if (argument->role == role)
            return argument;
    return NULL;
}

/* A size above INT64_MAX is a negative number cast to size_t. It is recorded as the largest. */
static int64_t as_size(uint64_t size)
{
    return size > INT64_MAX ? INT64_MAX : (int64_t)size;
}

int64_t arguments_requested_bytes(const struct argument *arguments)
{
    const struct argument *bytes = argument_with(arguments, ARGUMENT_BYTES),
                          *rows = argument_with(arguments, ARGUMENT_ROWS);
    if (!bytes && !(bytes = argument_with(arguments, ARGUMENT_HOST_BYTES)))
        return UNKNOWN;
    uint64_t total;
    return __builtin_mul_overflow((uint64_t)bytes->value, rows ? (uint64_t)rows->value : 1, &total)
               ? INT64_MAX
               : as_size(total);
}

/* NULL for an argument that is no descriptor, or one that the shim knows nothing of. */
static const struct shadow *shadow_behind(const struct argument *argument)
{
    const void *handle = (const void *)argument->value;
    if (argument->role == ARGUMENT_DESCRIPTORS) {
        int memory = peek_open();
        if (!peek(memory, argument->value, &handle, sizeof handle))
            handle = NULL;
        peek_close(memory);
    } else if (argument->role != ARGUMENT_DESCRIPTOR && argument->role != ARGUMENT_CONV &&
               argument->role != ARGUMENT_PLAN) {
        return NULL;
    }
    return shadow_place(handle);
}

static uint64_t shadow_hash(uint64_t hash, const struct shadow *shadow)
{
    const struct operation *operation;
    switch (LOAD(shadow->kind)) {
    case SHADOW_TENSOR:
        return tensor_hash(hash, &shadow->tensor);
    case SHADOW_CONVOLUTION:
        return hash_mix(hash, shadow->convolution.hash);
    case SHADOW_PLAN:
        operation = operation_find(shadow->plan.operation);
        return hash_mix(hash_mix(hash, shadow->plan.engine), operation ? operation->hash : 0);
    default:
        return hash;
    }
}

uint64_t arguments_hash(const struct argument *arguments)
{
    uint64_t hash = 0;
    EACH_ARGUMENT (argument, arguments) {
        const struct shadow *shadow = shadow_behind(argument);
        if (shadow)
            hash = shadow_hash(hash, shadow);
        else if (argument->role == ARGUMENT_ALGO || argument->role == ARGUMENT_KERNEL ||
                 argument->role == ARGUMENT_DEVICE)
            hash = hash_mix(hash, argument->value + 1);
    }
    return hash;
}

static void write_descriptors(const struct argument *arguments)
{
    struct shapes shapes = {0};
    EACH_ARGUMENT (argument, arguments) {
        const struct shadow *shadow = shadow_behind(argument);
        if (shadow)
            shapes_add(&shapes, argument->label, shadow);
    }
    shapes_write(&shapes);
}

static void write_numbers(const struct argument *arguments)
{
    if (!argument_with(arguments, ARGUMENT_NUMBER))
        return;
    json_open_object("arguments");
    EACH_ARGUMENT (argument, arguments)
        if (argument->role == ARGUMENT_NUMBER)
            json_number(argument->label, argument->value);
    json_close_object();
}

static void write_dim3(const char *key, const struct dim3 *size)
{
    json_open_list(key);
    json_number(NULL, size->x);
    json_number(NULL, size->y);
    json_number(NULL, size->z);
    json_close_list();
}

void arguments_write(const struct argument *arguments)
{
    write_descriptors(arguments);
    write_numbers(arguments);
    json_known("requested_bytes", arguments_requested_bytes(arguments));
    EACH_ARGUMENT (argument, arguments) {
        const struct launch_config *config = (const void *)argument->value;
        switch (argument->role) {
        case ARGUMENT_ALGO:
            json_number("algorithm", argument->value);
            break;
        case ARGUMENT_WORKSPACE:
            json_number("workspace_bytes", as_size(argument->value));
            break;
        case ARGUMENT_HOST_BYTES:
            json_flag("host_memory", true);
            break;
        case ARGUMENT_DEVICE:
            json_number("requested_device", argument->value);
            break;
        case ARGUMENT_GRID:
        case ARGUMENT_BLOCK:
            write_dim3(argument->role == ARGUMENT_GRID ? "grid" : "block",
                       (const void *)argument->value);
            break;
        case ARGUMENT_CONFIG:
            if (config) {
                write_dim3("grid", &config->grid);
                write_dim3("block", &config->block);
            }
            break;
        default:
            break;
        }
    }
}
