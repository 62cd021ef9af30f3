/*
 * The one model that readers fill and rules read. Readers state what they saw and never judge.
 *
 * Everything lives in the facts' arena. What is not known is NULL, an empty list, or UNKNOWN in a
 * number, never zero: make each struct through its facts_add_*() or *_unknown(). Text is raw as it
 * was read; views make it printable. Fields marked "classified" are filled by facts_classify(), so
 * that rules need not look into names, paths or messages.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analyzer/base/arena.h"
#include "analyzer/base/text.h"
#include "analyzer/base/unknown.h"
#include "analyzer/facts/collectives.h"
#include "analyzer/facts/endings.h"
#include "analyzer/facts/memory_table.h"
#include "analyzer/facts/stacks.h"
#include "analyzer/knowledge/assertions.h"
#include "analyzer/knowledge/device_code.h"
#include "analyzer/knowledge/frameworks.h"
#include "analyzer/knowledge/libraries.h"
#include "analyzer/knowledge/nccl.h"
#include "analyzer/knowledge/remedies.h"
#include "analyzer/knowledge/roles.h"
#include "analyzer/knowledge/symptoms.h"
#include "analyzer/knowledge/xids.h"

/* Compute capabilities are 10 * major + minor; CUDA versions are 1000 * major + 10 * minor. */

typedef LIST(int64_t) number_list;

struct tensor {
    const char *role, *dtype, *layout;
    number_list dims, strides;
};

/* What a call worked on. */
struct shapes {
    const char *operation;
    LIST(struct tensor) tensors;
    struct convolution {
        number_list padding, stride, dilation;
        int64_t groups;
        const char *mode, *compute_type;
    } convolution;
    int64_t algorithm, engine, workspace_bytes;
};

struct memory_figure {
    int64_t free_bytes, total_bytes;
    int64_t process_bytes; /* this process's device allocations when the figure was taken */
    /* Beside those: what its CUDA pools keep unused, by the driver and by the shim's estimate. */
    int64_t pool_kept_bytes, pool_estimated_bytes;
    int64_t managed_bytes; /* which may lie on the host */
    int64_t age_ms;
    bool last_known; /* not asked at the failure */
};

struct inner_failure {
    const char *call, *status;
    int64_t count, requested_bytes;
    enum symptom symptom; /* classified */
};

struct launch {
    const char *kernel; /* mangled, or the name of a library call */
    bool graph;         /* it replayed a graph whose kernels are not known */
    bool backward;      /* a backward pass launched it */
    const char *node;   /* the autograd node that did, as MaxPool2DWithIndicesBackward0; or NULL */
    int64_t count;
    int64_t limit; /* its indices must be below this; or 0 */
    python_stack python;

    bool replayed; /* it ran in a graph, and `python` is where it was captured */
    python_stack replayed_by;
    bool returned_error; /* its graph's replay is the call that failed */
};

typedef LIST(struct launch) launch_list;

struct named_number {
    const char *name;
    int64_t value;
};

enum context_state {
    CONTEXT_UNKNOWN,
    CONTEXT_NONE,
    CONTEXT_ALIVE,
    CONTEXT_DEAD,
};

/* How gravely a log reports a failure. */
enum severity {
    SEVERITY_TRACED, /* no log: the shim saw the call return */
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_RAISED, /* an exception, or an abort */
};

struct process_share {
    int64_t pid, bytes;
};

/* What a framework's out-of-memory message says beyond the card's own figures. */
struct allocator_figures {
    int64_t allocated_bytes, reserved_bytes, limit_bytes;
    int64_t
        process_bytes; /* this process's, by the driver; if known, `processes` has only others */
    LIST(struct process_share) processes;
};

/* One distinct failure, described by its latest occurrence. */
struct failure {
    int64_t id, count;
    const char *call; /* may be NULL in a log */
    /* The library's name, as cudaErrorAssert; where a log gives none, the framework's words. */
    const char *status;
    enum symptom symptom; /* of that status, or of those words */
    int64_t code;
    double first_time, time;          /* seconds since the epoch, or UNKNOWN */
    int64_t first_sequence, sequence; /* order within the process */
    int64_t tid;
    const char *thread;

    bool missing;        /* the library has no such function */
    bool call_succeeded; /* one algorithm in a search that succeeded */
    bool merged;         /* stands for several distinct failures */
    int64_t echo_of;     /* the id of the failure that cudaGetLastError repeated */
    enum answer went_on; /* work succeeded on the device after the latest occurrence */
    int64_t work;        /* launches that the process had completed */

    int64_t device, requested_device, requested_bytes;
    bool host_memory;
    struct shapes shapes;
    LIST(struct named_number) arguments;
    const char *kernel, *kernel_module;
    const char *reason;
    text_list driver_log;
    const char *driver_reason; /* what that log adds about this failure; or NULL */

    LIST(struct inner_failure) inner;
    enum context_state context;
    const char *pending; /* the status that the context holds */
    struct memory_figure memory;
    int64_t live_bytes, peak_bytes;
    const struct memory_table *memory_table; /* where memory ran out; or NULL */

    launch_list launches; /* since the last good synchronisation, oldest first */
    bool launches_overflowed;
    python_stack python;
    bool python_from_waiter; /* the stack of the thread that waits in backward() */
    native_stack backtrace;
    python_stack source; /* without Python: the user's lines in that, from debug information */

    /* From a log, where a sequence is a line number. */
    enum severity severity;
    bool by_number; /* the log gave only the number, whose meaning depends on the version */
    bool went_far;  /* more steps follow it than can have waited in a buffer */
    bool came_after_steps;
    bool retried; /* the job says next that it tries another way, or skips the batch */
    const char *quote;
    const struct allocator_figures *allocator;

    /* Classified. */
    role_set roles;
    const struct framework *framework;   /* the innermost on its stacks, or NULL */
    const char *node;                    /* the autograd node that made the call, or NULL */
    enum memory_part part;               /* what a tensor made there would be for */
    enum symptom pending_symptom;        /* harmless if nothing is pending */
    program_set programs;                /* those that it happened in */
    const struct found_remedy *remedies; /* one for each cause; NULL if it has none */
    enum nccl_trouble nccl_trouble;      /* by its `reason` */
};

struct memory_point {
    double time;
    int64_t live_bytes;
};

/* A GPU as one process sees it. */
struct device {
    int64_t ordinal, compute_capability, total_bytes;
    const char *name, *uuid, *pci_bus_id;
    bool integrated;
    struct memory_figure at_start;
    LIST(struct memory_point) history;
};

struct library {
    const char *path, *build_id, *version;
    const char *kind; /* as in docs/trace-format.md */
    int64_t cuda_version, max_compute_capability;
    enum answer seen;

    /* Classified. */
    enum library_kind type; /* its kind, as a constant */
    bool stub, of_system;
    bool major_only; /* its version stands for any of that major one */
};

struct setting {
    const char *name, *value;
};

struct algorithm_choice {
    const char *call;
    struct shapes shapes;
};

struct routine_status {
    const char *call, *status;
    int64_t count;
    bool inner;
};

/* A call that had not returned when the process was killed or sampled. */
struct call_in_flight {
    const char *call, *inner_call, *kernel, *shapes;
    int64_t tid;
    double seconds;
    python_stack python;
};

/* The launches that were not known to be complete when a process was killed. */
struct pending_launches {
    bool known, overflowed;
    launch_list launches; /* oldest first */
};

struct process_identity {
    int64_t pid, start_ticks;
};

enum ending {
    ENDING_UNKNOWN, /* none recorded: killed, or _exit */
    ENDING_EXIT,
    ENDING_SIGNAL,
    ENDING_RUNNING,
};

/* What the shim knows that it did not see of a process. */
struct coverage {
    bool launches_unseen;  /* it may launch kernels in a way that the shim does not watch */
    text_list unseen_code; /* the paths of the objects that may, where they are known */
    bool memory_uncounted; /* it holds device memory that is missing from its figures */
    bool pool_may_keep;    /* it has freed memory into a CUDA pool */
    bool managed_memory;   /* it has allocated some */
    bool tensors_unseen;   /* its memory is not counted by line, or PyTorch's tensors are not */
    bool python_unknown;   /* it runs a Python whose frames the shim cannot read */
};

/* A traced process, or the job (or one rank of it) that a log tells of. */
struct process {
    const char *source; /* the file that it was read from */
    bool traced;        /* by the shim, as opposed to read of in a log */
    const char *host, *boot_id;
    int64_t pid, ppid, start_ticks, pid_namespace;
    LIST(struct process_identity) ancestors;
    bool forked;
    const char *run, *job;
    int64_t rank, local_rank, world_size, attempt;
    text_list command;
    const char *executable, *cwd, *python_version, *live_state;
    LIST(struct setting) environment;
    enum answer driver_layer, runtime_layer, library_layer, python_layer;

    struct coverage coverage;

    double start_time, end_time;
    enum ending ending;
    int64_t ending_code; /* the exit status or the signal */
    int64_t work;        /* launches completed at the end */

    int64_t driver_cuda_version, visible_devices;
    LIST(struct device) devices;
    LIST(struct library) libraries;
    LIST(struct failure) failures;
    LIST(struct routine_status) routine;
    LIST(struct algorithm_choice) algorithms;
    LIST(struct call_in_flight) in_flight;
    struct pending_launches pending;
    int64_t live_work;        /* live_total_work() at the latest reading of its live state */
    python_stack last_python; /* of its last CUDA call, where it has died and left its live state */
    struct collectives collectives;  /* the latest that any reader found */
    struct process_watch *watch;     /* facts/host_state.h; NULL unless `run` saved its state */
    memory_table_list memory_tables; /* the latest for each device */

    /* Classified. */
    const char *program;               /* its script or module, or else its executable */
    const struct framework *framework; /* by its libraries, or NULL */
    bool has_host_pid;                 /* it is in no container's PID namespace */
};

struct gpu_holder {
    int64_t pid, used_bytes; /* the PID may be of another namespace */
    const char *name, *user;
    enum answer in_job;
};

/* A GPU as its host's driver, or nvidia-smi, shows it. */
struct gpu {
    int64_t index, compute_capability, total_bytes, free_bytes, uncorrected_ecc_errors;
    const char *name, *uuid, *pci_bus_id;
    bool mig_instance, unified_memory, lost;
    LIST(struct gpu_holder) holders;
};

struct gpu_snapshot {
    double time;
    bool at_failure; /* taken as the failure appeared, not before the run or after it */
    LIST(struct gpu) gpus;
};

struct xid {
    int64_t number, pid; /* 79 also for "fallen off the bus" with no number */
    double time;
    const char *pci_bus_id, *text;
    const struct xid_meaning *meaning; /* classified */
};

/* What was gathered on a machine, outside the job. */
struct host {
    const char *name;
    const char *driver_version; /* of the kernel module, as 535.104.05 */
    const char *nvml_error;     /* NVML's name for why it would not start */
    bool nvml_mismatched;       /* classified: that error says that the driver's parts differ */
    enum answer kernel_module_loaded; /* NVIDIA's */
    int64_t driver_cuda_version;
    int64_t gpus_on_bus;                 /* NVIDIA GPUs on the PCI bus, with a driver or without */
    LIST(struct gpu_snapshot) snapshots; /* oldest first */
    bool kernel_log_read;
    LIST(struct xid) xids;
    LIST(struct device_code) device_code;
    struct host_limits limits;
    text_list unchecked; /* as "kernel log (permission denied)" */
};

/* What `cudnnwatch run` has of the job's stderr. */
enum stderr_copy {
    STDERR_OWN,
    STDERR_SHARED, /* a file that processes outside the job write to as well */
    STDERR_NOT_KEPT,
};

/* How the command under `cudnnwatch run` ended. */
struct command_ending {
    const char *host, *run;
    int64_t pid, ending_code;
    enum ending ending;
    double time;
    double stall_seconds; /* `run` ended it after so long without progress; or 0 */
    enum stderr_copy stderr_copy;
    bool keeps_state; /* it saves its host's state, as older releases did not */
};

/* How directly a log gives the CUDA version that the framework was built with. */
enum build_source {
    BUILD_UNSTATED,
    BUILD_FROM_PACKAGE, /* a CUDA package that is installed beside it */
    BUILD_STATED,
};

/* What is known of a device-side assertion. */
struct assertion {
    const char *text;
    const struct assertion_kind *kind; /* NULL for one that the table lacks */
    int64_t limit;                     /* the one that its text gives; or 0 */
    bool of_index;
    bool contested; /* there are signs of one on an index and of one on values */
};

/* An exception that the driver printed as it wrote a GPU core dump. */
struct core_dump {
    const char *exception;
    int64_t rank;
    text_list frames; /* mangled, innermost first; none if the warp had exited */
};

struct logged_line {
    const char *quote; /* NULL for none */
    int64_t line;
    bool went_on; /* steps are seen to complete after it */
};

struct logged_run {
    int64_t first_line, last_line;
    bool failed;        /* on the GPU's side */
    const char *ending; /* the line that says how it ended, or NULL */
};

/* The runs that have appended to one log. */
struct logged_runs {
    const char *source;
    int64_t count, failed;
    LIST(struct logged_run) latest; /* newest first */
};

/* What the logs say of the job as a whole. Their failures are in processes, their GPUs in a host.
 */
struct job_output {
    int64_t lines;                        /* 0 if no log was read */
    const char *line_with[SYMPTOM_COUNT]; /* the first that shows each symptom, or NULL */
    int64_t last_raised_line;             /* of a GPU failure that was raised; or 0 */
    bool progressed;                      /* steps or epochs are seen to complete */
    text_list assertions;                 /* each distinct device-side one, or what is left of it */
    text_list asserting_functions;        /* those that they were in */
    LIST(struct core_dump) dumps;
    number_list dump_file_numbers; /* in their files' names, which often hold the PID */
    struct python_exception {
        const char *quote;
        int64_t line;
        bool chained;   /* it was raised from the one before */
        bool names_gpu; /* as "a CUDA device is required" does */
        python_stack python;
    } exception; /* the last that is no GPU failure and no launcher's echo of one */
    LIST(struct logged_ending) endings;
    struct logged_line finish; /* the last on which the job says that its work is done */
    bool serves;               /* or that its server is up */
    /* The last logged error that names CUDA in words that no table has. */
    struct logged_line unknown_error;
    LIST(struct logged_runs) logs;
    bool may_follow_failure; /* only a second exception parts this run from one that failed */
    int64_t world_size;      /* the largest that a line states; or 0 */
    program_set programs;    /* the servers that the log is of */

    const char *framework;         /* "PyTorch", "TensorFlow", ... */
    LIST(struct setting) packages; /* those that matter here, with their versions */
    enum build_source build_source;
    int64_t build_cuda, build_cuda_at_most; /* they differ where only the major version is given */
    int64_t toolkit_cuda;                   /* the system's, which the job may not use; or 0 */
    const char *cudnn_version;
    struct code_group build_code; /* the architectures that the framework says it has */
    const char *visible_devices;  /* CUDA_VISIBLE_DEVICES */
    int64_t gpus_installed;       /* where a whole list is shown; or 0 */
    int64_t built_at; /* seconds since the epoch, where a path shows when the build was made */
    const char *missing_library; /* the file that line_with[SYMPTOM_LIBRARY_MISSING] names */
    const char *wanted_cudnn;    /* the version that line_with[SYMPTOM_LIBRARY_VERSION] asks for */
    bool windows;
    bool partial; /* a log was damaged, or passed a limit */

    /* Classified. */
    struct assertion assertion;
    enum symptom unknown_error_reads_like;
    bool missing_dependency;   /* the library that would not load may lack one of its own */
    bool search_found_nothing; /* PyTorch timed cuDNN's engines, and none worked */
    bool forked_with_cuda;     /* line_with[SYMPTOM_FORKED] says that CUDA was the trouble */
};

struct source_line {
    const char *text;     /* or NULL */
    bool edited;          /* its file is newer than the run */
    const char *notebook; /* the saved one that holds the line; or NULL */
    int cell;             /* its number there */
};

/* The text of the lines that the verdict names. No rule reads it. */
struct source {
    struct source_line where, library;
    LIST(struct holder_source {
        const struct python_frame *frame;
        struct source_line source;
    })
    holders;                /* of memory */
    const char *operations; /* those that Inductor made the kernel from; or NULL */
};

struct facts {
    struct arena arena;
    LIST(struct process *) processes;
    LIST(struct host *) hosts;
    LIST(struct command_ending) commands;
    struct job_output output;
    struct source source;
    struct live_job *live; /* samples of a running job, or NULL */
    /* Each process's resting_sample(), with its workers, whether or not it was stuck; or NULL. */
    struct live_job *resting;
    LIST(struct host_state *) host_states; /* one for each host that has a trace or a state */
    struct environment *environment;       /* what `doctor` examined, or NULL */
    text_list notes;      /* about the input itself: a cut-off trace, other runs left out */
    bool stderr_withheld; /* what `run` kept of it tells of other attempts too */
};

struct process *facts_add_process(struct facts *facts, const char *source);
/* One that is not among `processes`, since only a live sample knows of it. */
struct process *facts_new_process(struct facts *facts, const char *source);
/* For one that is all zeros. */
void process_set_unknown(struct process *process);
/* These two are good until the process's next addition of the same sort. */
struct failure *facts_add_failure(struct facts *facts, struct process *process);
struct library *facts_add_library(struct facts *facts, struct process *process);
struct gpu *facts_add_gpu(struct facts *facts, struct gpu_snapshot *snapshot);

/* These two find the existing one, or add it. A log's host has no name. */
struct device *facts_device(struct facts *facts, struct process *process, int64_t ordinal);
struct host *facts_host(struct facts *facts, const char *name);

/* Counts it with an earlier one of the same kernel and stack. Past a limit, they overflow. */
void add_pending_launch(struct arena *arena, struct pending_launches *pending,
                        struct launch launch);

struct shapes shapes_unknown(void);
struct memory_figure memory_figure_unknown(void);

bool numbers_include(const number_list *numbers, int64_t wanted);

bool command_exited_with_0(const struct command_ending *command);
/* One that `run` ended for a stall has failed, whatever its status. */
bool command_failed(const struct command_ending *command);

/* NULL if the variable is not set, or not known. */
const char *process_setting(const struct process *process, const char *name);

/* Whether the job had said that its work was done before that line, and made no step since. */
bool follows_finish(const struct job_output *output, int64_t line);

/* The version of a package that a log lists, or NULL. */
const char *output_package(const struct job_output *output, const char *name);

/* The process's first library of a kind, or NULL. */
const struct library *process_library(const struct process *process, enum library_kind kind);
bool libraries_share_folder(const struct library *one, const struct library *other);

/* NULL has no role. */
bool failure_is(const struct failure *failure, enum role role);
