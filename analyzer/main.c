#include <errno.h>
#include <string.h>

#include "analyzer/base/text.h"
#include "analyzer/commands/commands.h"
#include "analyzer/supervise/shim.h"

static const char usage[] =
    "Usage: cudnnwatch COMMAND [ARGUMENT...]\n"
    "\n"
    "Says why a GPU job died, or why it is stuck. The shim, libcudnnwatch.so, is preloaded into\n"
    "an unmodified job, and writes each CUDA call that fails to a trace. This program reads those\n"
    "traces, the job's own log, or a running process, and names the cause and what to do.\n"
    "\n"
    "Commands:\n"
    "  run      run a job with the shim preloaded, and report if it fails\n"
    "  report   diagnose a run from its traces, or from the job's own log\n"
    "  attach   say whether a running job is moving, and where it is stuck\n"
    "  doctor   check an environment before a run\n"
    "  diff     show what differs between a good run and a bad one\n"
    "  clean    remove old runs from a trace folder\n"
    "\n"
    "Options:\n"
    "  --shim-path   print the library to put in LD_PRELOAD\n"
    "  --version     print the version\n"
    "  -h, --help    print this; each command has its own\n"
    "\n"
    "Environment:\n"
    "  CUDNNWATCH_DIR        the folder for traces (default: ./cudnnwatch-logs, or a private\n"
    "                        temporary folder where that cannot be written)\n"
    "  CUDNNWATCH_DRIVER     if 0, the shim leaves the driver's functions unwrapped, and so does\n"
    "                        not see inside cuDNN and cuBLAS\n"
    "  CUDNNWATCH_RUNTIME    if 0, it only forwards calls to the CUDA runtime\n"
    "  CUDNNWATCH_LIBRARIES  if 0, it only forwards calls to cuDNN, cuBLAS and NCCL, and so "
    "records\n"
    "                        no shapes and no collectives\n"
    "  CUDNNWATCH_PATCH      if 0, it patches no import slots, and so misses calls that are "
    "linked\n"
    "                        with -lcuda\n"
    "  CUDNNWATCH_PYTHON     if 0, it reads no Python frames\n"
    "  CUDNNWATCH_TENSORS    if 0, it does not listen to PyTorch's allocator, and keeps no table\n"
    "                        of memory by line\n"
    "  CUDNNWATCH_RUN        a name that marks processes as parts of one run; `run` sets it\n"
    "  NO_COLOR              turns colour off\n"
    "\n"
    "Examples:\n"
    "  cudnnwatch run -- python train.py\n"
    "  LD_PRELOAD=$(cudnnwatch --shim-path) python train.py; cudnnwatch report\n"
    "  cudnnwatch report slurm-4711.out\n"
    "  cudnnwatch attach --all\n"
    "  cudnnwatch doctor .venv/bin/python\n"
    "  cudnnwatch diff logs-monday logs-tuesday\n"
    "  cudnnwatch clean --older-than 7d\n"
    "\n"
    "`run` ends as its job ended. The others exit with 0 if nothing is wrong, 1 if something is,\n"
    "and 2 for bad usage or unreadable input.\n";

static const struct command {
    const char *name;
    int (*start)(int argc, char **argv);
} commands[] = {
    {"run", command_run},       {"report", command_report}, {"attach", command_attach},
    {"doctor", command_doctor}, {"diff", command_diff},     {"clean", command_clean},
};

static int print_shim_path(void)
{
    struct arena arena = {0};
    const char *path = shim_preload_path(&arena);
    int status = path ? EXIT_NOTHING_WRONG : EXIT_BAD_INPUT;
    if (path)
        puts(path);
    arena_release(&arena);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_BAD_INPUT;
    }
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equals(word, commands[i].name))
            return commands[i].start(argc - 1, argv + 1);
        if (text_equals(word, "help") && text_equals(argv[2], commands[i].name))
            return commands[i].start(2, (char *[]){argv[2], "--help", NULL});
    }
    if (text_equals(word, "--help") || text_equals(word, "-h") || text_equals(word, "help")) {
        fputs(usage, stdout);
        return EXIT_NOTHING_WRONG;
    }
    if (text_equals(word, "--version")) {
        puts("cudnnwatch " CUDNNWATCH_VERSION);
        return EXIT_NOTHING_WRONG;
    }
    if (text_equals(word, "--shim-path"))
        return print_shim_path();
    complain("no such %s: %s (see cudnnwatch --help)", word[0] == '-' ? "option" : "command", word);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    /* A script must not take a lost report for a clean one. `run` keeps its job's status. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && !text_equals(argv[1], "run")) {
        complain("cannot write the output: %s", strerror(errno));
        return EXIT_BAD_INPUT;
    }
    return status;
}
