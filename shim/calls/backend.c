#include "shim/calls/backend.h"

#include "shim/calls/abi.h"
#include "shim/state/operations.h"

enum {
    THE_CONVOLUTION = LIVE_SHAPES
};

static const struct operand {
    uint16_t attribute;
    uint8_t kind, place;
    char role[4];
} operands[] = {
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, OPERATION_FORWARD, 0, "x"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, OPERATION_FORWARD, 1, "w"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, OPERATION_FORWARD, 2, "y"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, OPERATION_FORWARD, THE_CONVOLUTION, ""},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, OPERATION_BACKWARD_DATA, 0, "w"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, OPERATION_BACKWARD_DATA, 1, "dy"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, OPERATION_BACKWARD_DATA, 2, "dx"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, OPERATION_BACKWARD_DATA, THE_CONVOLUTION,
     ""},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, OPERATION_BACKWARD_FILTER, 0, "x"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, OPERATION_BACKWARD_FILTER, 1, "dy"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, OPERATION_BACKWARD_FILTER, 2, "dw"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, OPERATION_BACKWARD_FILTER,
     THE_CONVOLUTION, ""},
    {CUDNN_ATTR_OPERATION_MATMUL_ADESC, OPERATION_MATMUL, 0, "a"},
    {CUDNN_ATTR_OPERATION_MATMUL_BDESC, OPERATION_MATMUL, 1, "b"},
    {CUDNN_ATTR_OPERATION_MATMUL_CDESC, OPERATION_MATMUL, 2, "c"},
};

static struct plan *plan_find(const void *descriptor)
{
    struct shadow *shadow = shadow_find(descriptor, SHADOW_PLAN);
    return shadow ? &shadow->plan : NULL;
}

static struct plan *plan_of(const void *descriptor)
{
    struct shadow *shadow = shadow_of(descriptor, SHADOW_PLAN);
    return shadow ? &shadow->plan : NULL;
}

static void set_tensor(const void *descriptor, int attribute, int64_t count, const void *values)
{
    struct shadow *shadow = count <= TENSOR_DIMS ? shadow_of(descriptor, SHADOW_TENSOR) : NULL;
    if (!shadow)
        return;
    struct tensor *tensor = &shadow->tensor;
    if (attribute == CUDNN_ATTR_TENSOR_DATA_TYPE) {
        tensor->shape.dtype = *(const int *)values;
    } else if (attribute == CUDNN_ATTR_TENSOR_STRIDES) {
        for (int i = 0; i < count; i++)
            tensor->strides[i] = ((const int64_t *)values)[i];
        tensor->has_strides = true;
    } else {
        tensor->shape.rank = count;
        for (int i = 0; i < count; i++) {
            int64_t size = tensor->dims[i] = ((const int64_t *)values)[i];
            if (i < LIVE_SHAPE_DIMS)
                tensor->shape.dims[i] = size < INT32_MAX ? (int32_t)size : INT32_MAX;
        }
    }
}

static void set_convolution(const void *descriptor, int attribute, int64_t count,
                            const void *values)
{
    struct shadow *shadow =
        count <= CONVOLUTION_DIMS ? shadow_of(descriptor, SHADOW_CONVOLUTION) : NULL;
    if (!shadow)
        return;
    struct convolution *convolution = &shadow->convolution;
    if (attribute == CUDNN_ATTR_CONVOLUTION_COMP_TYPE) {
        convolution->compute_type = *(const int *)values;
    } else if (attribute == CUDNN_ATTR_CONVOLUTION_CONV_MODE) {
        convolution->mode = *(const int *)values;
    } else {
        int *field = attribute == CUDNN_ATTR_CONVOLUTION_DILATIONS        ? convolution->dilation
                     : attribute == CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES ? convolution->stride
                                                                          : convolution->padding;
        convolution->rank = (int)count;
        for (int i = 0; i < count; i++)
            field[i] = (int)((const int64_t *)values)[i];
    }
    convolution_rehash(convolution);
}

static void set_operand(const void *descriptor, const struct operand *operand, const void *value)
{
    struct plan *plan = plan_of(descriptor);
    if (!plan)
        return;
    struct operation *operation = operation_find(plan->operation);
    if (!operation) {
        operation = operation_new(operand->kind);
        plan->operation = LOAD(operation->id);
    }
    const struct shadow *source =
        shadow_find(value, operand->place == THE_CONVOLUTION ? SHADOW_CONVOLUTION : SHADOW_TENSOR);
    if (source && operand->place == THE_CONVOLUTION) {
        operation->convolution = source->convolution;
    } else if (source) {
        struct tensor *tensor = &operation->tensors[operand->place];
        *tensor = source->tensor;
        memcpy(tensor->shape.role, operand->role, sizeof operand->role);
    }
    operation_rehash(operation);
}

/* A fused graph is known by its convolution, or else by its first matrix product. */
static void set_graph(const void *descriptor, int64_t count, const void *const *members)
{
    const struct operation *chosen = NULL;
    for (int64_t i = 0; i < count; i++) {
        const struct plan *member = plan_find(members[i]);
        const struct operation *operation = member ? operation_find(member->operation) : NULL;
        if (operation &&
            (!chosen || (chosen->kind == OPERATION_MATMUL && operation->kind != OPERATION_MATMUL)))
            chosen = operation;
    }
    struct plan *plan = plan_of(descriptor);
    if (plan)
        plan->operation = chosen ? LOAD(chosen->id) : 0;
}

/* `descriptor` now stands for what `source` does. */
static void derive(const void *descriptor, const void *source)
{
    const struct plan *from = plan_find(source);
    struct plan known = from ? *from : (struct plan){.engine = UNKNOWN};
    struct plan *plan = plan_of(descriptor);
    if (!plan)
        return;
    plan->operation = known.operation;
    plan->source = source;
    if (known.engine != UNKNOWN)
        plan->engine = known.engine;
}

/* cuDNN's frontend asks for the index only when the plan is made, through a borrowed engine. */
static void learn_engine(const void *descriptor, int64_t index)
{
    struct plan *engine = plan_of(descriptor);
    if (!engine)
        return;
    engine->engine = index;
    struct plan *config = plan_find(engine->source);
    if (!config || config->lent_engine != descriptor)
        return;
    config->engine = index;
    struct plan *plan = plan_find(config->last_plan);
    if (plan && plan->source == engine->source && plan->operation == config->operation)
        plan->engine = index;
}

OFTEN_RUN void backend_attribute_set(const void *descriptor, int attribute, int type, int64_t count,
                                     const void *values)
{
    if (!values || count < 1)
        return;
    const void *const *descriptors = values;
    struct plan *config;
    switch (attribute) {
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
    case CUDNN_ATTR_TENSOR_STRIDES:
        set_tensor(descriptor, attribute, count, values);
        break;
    case CUDNN_ATTR_CONVOLUTION_COMP_TYPE:
    case CUDNN_ATTR_CONVOLUTION_CONV_MODE:
    case CUDNN_ATTR_CONVOLUTION_DILATIONS:
    case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES:
    case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS:
        set_convolution(descriptor, attribute, count, values);
        break;
    case CUDNN_ATTR_OPERATIONGRAPH_OPS:
        set_graph(descriptor, count, descriptors);
        break;
    case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH:
    case CUDNN_ATTR_ENGINE_OPERATION_GRAPH:
    case CUDNN_ATTR_ENGINECFG_ENGINE:
        derive(descriptor, *descriptors);
        break;
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
        derive(descriptor, *descriptors);
        if ((config = plan_find(*descriptors)))
            config->last_plan = descriptor;
        break;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
        learn_engine(descriptor, *(const int64_t *)values);
        break;
    default:
        for (size_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < COUNT_OF(operands); i++)
            if (operands[i].attribute == attribute)
                set_operand(descriptor, &operands[i], *descriptors);
    }
}

void backend_attribute_got(const void *descriptor, int attribute, int type, int64_t room,
                           const int64_t *count, const void *values)
{
    if (!values || room < 1 || (type != CUDNN_TYPE_INT64 && type != CUDNN_TYPE_BACKEND_DESCRIPTOR))
        return;
    const void *const *descriptors = values;
    struct plan *plan;
    switch (attribute) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
        for (int64_t i = 0; i < room && (!count || i < *count); i++) {
            shadow_forget(descriptors[i]);
            derive(descriptors[i], descriptor);
        }
        break;
    case CUDNN_ATTR_ENGINECFG_ENGINE:
        derive(*descriptors, descriptor);
        if ((plan = plan_find(descriptor)))
            plan->lent_engine = *descriptors;
        break;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
        learn_engine(descriptor, *(const int64_t *)values);
        break;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        if ((plan = plan_of(descriptor)))
            plan->workspace_bytes = *(const int64_t *)values;
        break;
    default:
        break;
    }
}
