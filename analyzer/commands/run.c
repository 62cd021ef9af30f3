#include <stdlib.h>

#include "analyzer/base/text.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/options.h"
#include "analyzer/supervise/job.h"

static const char usage[] =
    "Usage: cudnnwatch run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs COMMAND with the shim preloaded, saves what the host knows beside its traces, and\n"
    "prints the report on stderr if it fails. It ends with COMMAND's exit status or signal.\n"
    "\n"
    "Options:\n"
    "  --dir FOLDER      where the traces go (default: $CUDNNWATCH_DIR, else ./cudnnwatch-logs)\n"
    "  --summary FILE    write a verdict of at most 4,000 bytes there, however the job ends\n"
    "  --stall SECONDS   say where the job is stuck after so long without progress on the GPU\n"
    "  --kill-on-stall   and end it, if that is proved: SIGTERM, and SIGKILL five seconds later\n"
    "  --no-stderr-copy  leave stderr alone; a device assertion's text is then not kept\n"
    "  --no-faulthandler\n"
    "                    do not set PYTHONFAULTHANDLER, which gives the line of a crash; a value\n"
    "                    that is set already is always kept\n"
    "  -h, --help        print this\n"
    "\n"
    "Examples:\n"
    "  cudnnwatch run -- python train.py\n"
    "  cudnnwatch run --stall 600 --kill-on-stall -- torchrun --nproc-per-node 8 train.py\n"
    "  cudnnwatch run --summary /dev/termination-log -- python train.py\n";

static bool parse_options(int argc, char **argv, struct run_options *options, bool *help)
{
    static const struct option known[] = {
        {"dir", required_argument, NULL, 'd'},      {"summary", required_argument, NULL, 's'},
        {"stall", required_argument, NULL, 't'},    {"kill-on-stall", no_argument, NULL, 'k'},
        {"no-stderr-copy", no_argument, NULL, 'n'}, {"no-faulthandler", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    for (int option; (option = next_option(argc, argv, "+:h", known)) != -1;) {
        options->folder = option == 'd' ? optarg : options->folder;
        options->summary = option == 's' ? optarg : options->summary;
        options->kill_on_stall |= option == 'k';
        options->no_stderr_copy |= option == 'n';
        options->no_faulthandler |= option == 'f';
        *help |= option == 'h';
        if (option == '?' || (option == 't' && !parse_seconds("run", "stall", optarg, false,
                                                              &options->stall_seconds)))
            return false;
    }
    options->command = argv + optind;
    if (*help)
        return true;
    if (options->kill_on_stall && !options->stall_seconds)
        complain("--kill-on-stall needs --stall SECONDS");
    else if (!*options->command)
        complain("run needs a command, as in: cudnnwatch run -- python train.py");
    else
        return true;
    return false;
}

int command_run(int argc, char **argv)
{
    bool help = false;
    struct run_options options = {.folder = getenv("CUDNNWATCH_DIR")};
    if (!parse_options(argc, argv, &options, &help))
        return EXIT_BAD_INPUT;
    if (help) {
        fputs(usage, stdout);
        return EXIT_NOTHING_WRONG;
    }
    supervise_job(&options, argv);
    return EXIT_BAD_INPUT;
}
