/* Scenarios in cuDNN and the runtime. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/shim/scenario.h"

enum {
#define CONSTANT(name, value) name = (value),
#include "shim/calls/constants.def"
};

FATBIN(code, CUBIN(75));
static const char early_kernel, loss_kernel, side_kernel;

static void register_kernels(void)
{
    register_kernel(&code, &early_kernel, "early");
    register_kernel(&code, &loss_kernel, "loss");
    register_kernel(&code, &side_kernel, "side");
}

SCENARIO(forward)
{
    struct layer layer = layer_create(8);
    SHOW(layer_forward(&layer, 1, 1 << 20));
    SHOW(cudaGetLastError());
}

SCENARIO(search)
{
    struct layer layer = layer_create(8);
    struct algorithm_result results[8];
    float data;
    int found;
    SHOW(cudnnFindConvolutionForwardAlgorithmEx(layer.cudnn, layer.x, &data, layer.w, &data,
                                                layer.convolution, layer.x, &data, 8, &found,
                                                results, &data, 1 << 30));
}

static void *holding(int kind, int attribute, void *part)
{
    void *descriptor;
    cudnnBackendCreateDescriptor(kind, &descriptor);
    cudnnBackendSetAttribute(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
    return descriptor;
}

/* As PyTorch 2 does, it destroys all but the plan before it executes. */
SCENARIO(backend)
{
    enum {
        CONFIG = 3,
        ENGINE = 2,
        PLAN = 5,
        FORWARD = 10,
        GRAPH = 15,
        TENSOR = 17
    };
    void *cudnn, *x;
    int64_t workspace_bytes;
    cudnnCreate(&cudnn);
    cudnnBackendCreateDescriptor(TENSOR, &x);
    cudnnBackendSetAttribute(x, CUDNN_ATTR_TENSOR_DATA_TYPE, 1, 1, &(int){9});
    cudnnBackendSetAttribute(x, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4,
                             (int64_t[]){2, 3, 5, 7});
    void *forward = holding(FORWARD, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x);
    void *graph = holding(GRAPH, CUDNN_ATTR_OPERATIONGRAPH_OPS, forward);
    void *engine = holding(ENGINE, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    cudnnBackendSetAttribute(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1,
                             &(int64_t){2});
    void *config = holding(CONFIG, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    void *plan = holding(PLAN, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
    cudnnBackendFinalize(plan);
    cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                             NULL, &workspace_bytes);
    void *parts[] = {x, forward, graph, engine, config};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        cudnnBackendDestroyDescriptor(parts[i]);
    for (int step = 0; step < 2; step++)
        SHOW(cudnnBackendExecute(cudnn, plan, plan));
}

SCENARIO(retries)
{
    void *held;
    SHOW(cudaMalloc(&held, 1 << 30));
    SHOW(allocate((size_t)3 << 30));
    for (volatile int attempt = 0; attempt < 5; attempt++)
        SHOW(allocate(TOO_MUCH + attempt));
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(*argument ? launch_kernel(&early_kernel, NULL) : cudaFree(held));
}

SCENARIO(kernels)
{
    void *side;
    register_kernels();
    cudaStreamCreate(&side);
    launch_kernel(&early_kernel, NULL);
    launch_kernel(&side_kernel, side);
    cudaStreamSynchronize(NULL);
    for (long left = strtol(argument, NULL, 10); left > 0; left--)
        launch_kernel(&loss_kernel, NULL);
    SHOW(cudaDeviceSynchronize());
}

SCENARIO(capture)
{
    void *stream, *graph, *executable;
    register_kernels();
    cudaStreamCreate(&stream);
    SHOW(cudaStreamBeginCapture(stream, 0));
    SHOW(launch_kernel(&loss_kernel, stream));
    SHOW(cudaSetDevice(9));
    SHOW(cudaStreamEndCapture(stream, &graph));
    SHOW(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    SHOW(cudaGraphLaunch(executable, stream));
    SHOW(cudaDeviceSynchronize());
}

SCENARIO(poll)
{
    for (int i = 0; i < 100; i++)
        cudaStreamQuery(NULL);
}

SCENARIO(ordinal)
{
    SHOW(cudaSetDevice(3));
}

SCENARIO(healthy)
{
    struct layer layer = layer_create(8);
    for (int step = 0; step < 30; step++) {
        layer_resize(&layer, 8 << step % 2);
        layer_forward(&layer, step % 2, 1 << 30);
    }
    exit(cudaDeviceSynchronize());
}

/* Launches on the default stream push one on a side stream out of the ring. */
SCENARIO(lost_side_launch)
{
    void *side;
    register_kernels();
    cudaStreamCreate(&side);
    launch_kernel(&side_kernel, side);
    if (strcmp(argument, "both") == 0)
        cudaStreamSynchronize(side);
    for (int i = 0; i < 3000; i++) {
        launch_kernel(&early_kernel, NULL);
        cudaStreamSynchronize(NULL);
    }
    launch_kernel(&loss_kernel, strcmp(argument, "both") == 0 ? side : NULL);
    SHOW(cudaDeviceSynchronize());
}

/* What the driver logged during each failing call, as PyTorch adds to its exception. */
SCENARIO(logged)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*dump)(unsigned *, char *, size_t *, unsigned) = dlsym(driver, "cuLogsDumpToMemory");
    char text[1000];
    size_t size = sizeof text;
    register_kernels();
    launch_kernel(&loss_kernel, NULL);
    SHOW(allocate(TOO_MUCH));
    SHOW(cudaDeviceSynchronize());
    dump(NULL, text, &size, 0);
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        puts(strrchr(line, ']')); /* without its time */
}

/* Refusals that the shim does not see, as a real runtime's are while it starts. */
SCENARIO(long_log)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*get_device)(int *device) = dlsym(driver, "cuCtxGetDevice");
    for (long i = strtol(argument, NULL, 10); i > 0; i--)
        get_device(NULL);
    SHOW(allocate(TOO_MUCH));
}

SCENARIO(new_handle)
{
    void *cudnn;
    int status = cudnnCreate(&cudnn);
    SHOW(status);
    exit(status != 0);
}

SCENARIO(two_layers)
{
    struct layer layer = layer_create(8);
    SHOW(allocate(TOO_MUCH));
    SHOW(layer_forward(&layer, 1, 1 << 20));
    SHOW(cudaDeviceSynchronize());
}
