/* What names, paths and stacks give away about a thread. */
#pragma once

#include "analyzer/attach/job.h"

/* The driver, the runtime, cuDNN, cuBLAS, NCCL or the PTX compiler. */
bool is_cuda_library(const char *path);
bool is_ptx_compiler(const char *path);
/* A driver function that does work on the GPU, or hands out those that do. */
bool is_way_to_gpu_work(const char *symbol);
bool is_collective_kernel(const char *name);
bool is_driver_wait_channel(const char *name);
bool is_storage_wait_channel(const char *name);

/* The outermost frame in a CUDA library that the program called; NULL in the libraries' own
 * threads. */
const struct native_frame *cuda_entry(const native_stack *stack);
/* Whether the thread was started by a CUDA library, and runs none of the program's code. */
bool is_library_thread(const native_stack *stack);
/* The CUDA function that the stack is in, also where the runtime is linked statically; or NULL. */
const char *cuda_call_on_stack(struct arena *arena, const native_stack *stack);
enum live_call_kind kind_of_call(const char *name);

/* Each gives the name of the function that shows it, or NULL. */
const char *in_collective(const struct job_thread *thread);
const char *in_data_loader(const struct job_thread *thread);
const char *in_ptx_compiler(const struct job_thread *thread);
const char *in_plan_search(const struct job_thread *thread);

bool runs_framework_code(const python_stack *stack);
bool is_launcher_stack(const python_stack *stack);
bool is_prompt_stack(const python_stack *stack);
bool is_loader_worker(const struct job_process *process);

/*
 * A hash of where a thread is, which stays the same while it polls or waits inside the standard
 * library, a data loader or CUDA. 0 for an empty stack.
 */
uint64_t python_place(const python_stack *stack);
uint64_t native_place(const native_stack *stack);
