#include "analyzer/knowledge/host_errors.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/pattern.h"
#include "analyzer/base/text.h"
#include "analyzer/base/unknown.h"

// clang-format off
/* DDP's and ZeRO's own checks. */
#define DISAGREED "DDP expects same model across all ranks|disagreement between rank0 and rank"

/* The first row that matches stands. */
static struct {
    enum host_error error;
    struct pattern pattern;
} errors[] = {
    /* torch/distributed/elastic and torch/multiprocessing/spawn.py */
    {HOST_ERROR_RELAYED,
     PATTERN("^[\\w.]*(?:ChildFailedError|ProcessRaisedException|ProcessExitedException|SignalException)")},
    {HOST_ERROR_INTERRUPT, PATTERN("^KeyboardInterrupt")},
    /* torch/csrc/DataLoader.cpp and torch/utils/data/dataloader.py */
    {HOST_ERROR_WORKER_DIED, PATTERN("DataLoader worker \\(pid")},
    /* ATen/MapAllocator.cpp, and NCCL's misc/shmutils.cc */
    {HOST_ERROR_SHM_FULL,
     PATTERN("unable to write to file </torch_(?!.*: (?!No space)[A-Z])"
             "|(?:</torch_|/dev/shm).*No space left|No space left.*/dev/shm")},
    /* The C library's words for ENOSPC and EDQUOT. */
    {HOST_ERROR_DISK_FULL, PATTERN("No space left on device|Disk quota exceeded")},
    /* caffe2/serialize/inline_container.cc */
    {HOST_ERROR_WRITE_FAILED, PATTERN("PytorchStreamWriter failed writing|\\. unexpected pos \\d+ vs ")},
    /* CPython, NumPy, c10/core/impl/alloc_cpu.cpp, Ray, and the C library's words for ENOMEM. */
    {HOST_ERROR_NO_MEMORY,
     PATTERN("^(?:[\\w.]*\\._Array)?MemoryError|DefaultCPUAllocator|Cannot allocate memory|std::bad_alloc"
             "|node running low on memory|model requires more system memory|unable to allocate CPU buffer")},
    /* Gloo's TCP transport, c10d's store and process groups, and NCCL. */
    {HOST_ERROR_PEER_LOST,
     PATTERN("Connection closed by peer \\[|gloo/transport/.*(?:Connection (?:closed|reset)|Timed out|Broken pipe|Read error)"
             "|Timed out waiting \\d+ms for|Watchdog caught collective operation timeout"
             "|\\] (?:Operation timed out after \\d+ ms|Aborting process on rank \\d+ due to)"
             "|Detected mismatch between collectives|Received a dump signal from|" DISAGREED
             "|collective operation timed out|watchdog got stuck for|Received a dump signal due to a collective timeout"
             "|ncclRemoteError|remote process exited or there was a network error"
             "|NCCL communicator was aborted|failed to pass monitoredBarrier|store->get\\("
             "|DistStoreError: (?:Timed out|wait timeout|Socket Timeout)|RuntimeError: Socket Timeout"
             "|DistNetworkError: (?:Connection reset|Broken pipe|[Ff]ailed to recv)"
             "|Rendezvous(?:Connection|Timeout|Closed)Error")},
    /* CPython, vLLM and Ray, when a process that they talk to has gone. */
    {HOST_ERROR_SECONDHAND,
     PATTERN("^[\\w.]*(?:CalledProcessError(?!.*/ptxas')|BrokenPipeError|ConnectionResetError|BrokenProcessPool"
             "|CancelledError|EngineDeadError|RayActorError|ActorDiedError|DistBackendError|EOFError$)"
             "|Engine core initialization failed|Engine process failed|WorkerProc initialization"
             "|RPC call to \\w+ timed out|Pin memory thread exited|NCCL error|^nccl\\w+Error:|The client socket has|Gloo connectFullMesh")},
};

static struct pattern disagreed = PATTERN(DISAGREED);
static struct pattern timed_out = PATTERN(
    "Timed out waiting \\d|failed to pass monitoredBarrier|wait timeout after|Socket Timeout|waiting for clients"
    "|[Oo]peration timed out");
static struct pattern awaited = PATTERN(
    "(?|retrieving ncclUniqueId from \\[(0)\\]|Ranks? (\\d{1,6}+) failed to pass)");
// clang-format on

static const struct {
    int number;
    const char *name, *words;
} signals[] = {
    {SIGHUP, "SIGHUP", "Hangup"},
    {SIGINT, "SIGINT", "Interrupt"},
    {SIGQUIT, "SIGQUIT", "Quit"},
    {SIGILL, "SIGILL", "Illegal instruction"},
    {SIGTRAP, "SIGTRAP", "Trace/breakpoint trap"},
    {SIGABRT, "SIGABRT", "Aborted"},
    {SIGBUS, "SIGBUS", "Bus error"},
    {SIGFPE, "SIGFPE", "Floating point exception"},
    {SIGFPE, "SIGFPE", "Floating-point exception"}, /* CPython since 3.13 */
    {SIGKILL, "SIGKILL", "Killed"},
    {SIGUSR1, "SIGUSR1", "User defined signal 1"},
    {SIGSEGV, "SIGSEGV", "Segmentation fault"},
    {SIGUSR2, "SIGUSR2", "User defined signal 2"},
    {SIGPIPE, "SIGPIPE", "Broken pipe"},
    {SIGALRM, "SIGALRM", "Alarm clock"},
    {SIGTERM, "SIGTERM", "Terminated"},
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded"},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded"},
};

enum host_error host_error_of(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (pattern_find(&errors[i].pattern, text, NULL))
            return errors[i].error;
    return HOST_ERROR_OTHER;
}

struct peer_wait peer_wait_in(const char *text)
{
    struct match rank;
    bool differ = pattern_find(&disagreed, text, NULL);
    return (struct peer_wait){.out_of_step = differ || pattern_find(&timed_out, text, NULL),
                              .disagreed = differ,
                              .awaited_rank = pattern_find(&awaited, text, &rank)
                                                  ? strtol(rank.group[1].start, NULL, 10)
                                                  : UNKNOWN};
}

int signal_called(const char *text)
{
    for (size_t i = 0; text && i < COUNT_OF(signals); i++) {
        const char *bare_name = signals[i].name + sizeof "SIG" - 1;
        if (text_starts_with(text, signals[i].name) || text_starts_with(text, bare_name) ||
            strncasecmp(text, signals[i].words, strlen(signals[i].words)) == 0)
            return signals[i].number;
    }
    return 0;
}

const char *signal_name(int signal)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i].number == signal)
            return signals[i].name;
    return NULL;
}

bool signal_is_request(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGXCPU ||
           signal == SIGQUIT || signal == SIGUSR1 || signal == SIGUSR2;
}
