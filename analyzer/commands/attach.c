#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "analyzer/base/bounded.h"
#include "analyzer/commands/commands.h"
#include "analyzer/commands/options.h"
#include "analyzer/facts/json_values.h"
#include "analyzer/readers/live/recover.h"
#include "analyzer/readers/sampler/sampler.h"
#include "analyzer/rules/stalls/diagnosis.h"
#include "analyzer/views/attach_view.h"

static const char usage[] =
    "Usage: cudnnwatch attach [OPTION...] PID...\n"
    "       cudnnwatch attach [OPTION...] --all\n"
    "\n"
    "Says whether a running job is moving, where each thread is, and why. A PID covers its\n"
    "children. A job that has the shim loaded is not paused, and needs no ptrace rights.\n"
    "\n"
    "Options:\n"
    "  --all                  every process of this user that uses CUDA\n"
    "  --stuck-after SECONDS  this long without progress is stuck (default 30)\n"
    "  --interval SECONDS     between the samples (default 0.5); 0 takes one sample only\n"
    "  --timeout SECONDS      end by then, with what is known (default: 30 more than those two)\n"
    "  --native               native stacks also where the shim is loaded\n"
    "  --no-native            no native stacks, so that no thread is ever paused\n"
    "  -v, --verbose          whole stacks, and every thread of launchers and workers\n"
    "  --json                 print JSON instead of text\n"
    "  -h, --help             print this\n"
    "\n"
    "Examples:\n"
    "  cudnnwatch attach 4711\n"
    "  cudnnwatch attach --all --stuck-after 300\n"
    "  srun --overlap --jobid 99 cudnnwatch attach --all\n"
    "  cudnnwatch attach --json 4711 | jq -r '.processes[].reason'\n"
    "\n"
    "Exits with 0 if no process is stuck, 1 if one is, and 2 if a process could not be read.\n";

struct request {
    struct sampler_options options;
    number_list pids;
    bool all, json, verbose, help;
};

static bool parse_pids(struct arena *arena, char **words, struct request *request)
{
    for (; *words; words++) {
        char *end;
        long long pid = strtoll(*words, &end, 10);
        if (*end || pid <= 0 || pid > INT_MAX) {
            complain("attach: '%s' is not a PID", *words);
            return false;
        }
        *LIST_PUSH(arena, &request->pids) = pid;
    }
    if (!request->help && request->all == (request->pids.count > 0)) {
        complain("attach: give either PIDs or --all (see cudnnwatch attach --help)");
        return false;
    }
    return true;
}

static bool parse_options(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"all", no_argument, NULL, 'a'},
        {"stuck-after", required_argument, NULL, 's'},
        {"interval", required_argument, NULL, 'i'},
        {"timeout", required_argument, NULL, 't'},
        {"native", no_argument, NULL, 'n'},
        {"no-native", no_argument, NULL, 'N'},
        {"verbose", no_argument, NULL, 'v'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct sampler_options *job = &request->options;
    bool good = true;
    for (int option; good && (option = next_option(argc, argv, ":vh", options)) != -1;) {
        switch (option) {
        case 'a':
            request->all = true;
            break;
        case 's':
            good = parse_seconds("attach", "stuck-after", optarg, false, &job->stuck_after);
            break;
        case 'i':
            good = parse_seconds("attach", "interval", optarg, true, &job->interval);
            break;
        case 't':
            good = parse_seconds("attach", "timeout", optarg, false, &job->timeout);
            break;
        case 'n':
        case 'N':
            job->native = option == 'n' ? NATIVE_ALWAYS : NATIVE_NEVER;
            break;
        case 'v':
            request->verbose = true;
            break;
        case 'j':
            request->json = true;
            break;
        case 'h':
            request->help = true;
            break;
        default:
            return false;
        }
    }
    if (job->timeout <= 0)
        job->timeout = job->stuck_after + job->interval + 30;
    return good;
}

static void show_stacks_so_far(struct facts *facts, const void *context)
{
    const struct request *request = context;
    if (!request->json && isatty(STDOUT_FILENO)) {
        print_diagnosis(stdout, &facts->arena, judge(&facts->arena, facts)->stalls,
                        request->verbose);
        putchar('\n');
        fflush(stdout);
    }
    complain("without the shim, a job is stuck once its stacks have stood still for %g s "
             "(--stuck-after). Watching them now; Ctrl-C stops",
             request->options.stuck_after);
}

static int attach(void *context)
{
    const struct request *request = context;
    struct facts facts = {0};
    struct sampler_options options = request->options;
    if (isatty(STDERR_FILENO)) {
        options.before_waiting = show_stacks_so_far;
        options.context = request;
    }
    struct sampler *sampler = sampler_open(&facts, options);
    if (request->all)
        sampler_add_all(sampler);
    else
        sampler_add_trees(sampler, &request->pids);
    sampler_read_all(sampler);
    const struct stall_diagnosis *diagnosis = judge(&facts.arena, &facts)->stalls;

    bool bad_input = sampler_met_bad_input(sampler);
    if (request->json && (diagnosis->processes.count || !bad_input))
        print_json(stdout, diagnosis_json(&facts.arena, diagnosis));
    else if (diagnosis->processes.count)
        print_diagnosis(stdout, &facts.arena, diagnosis, request->verbose);
    else if (!bad_input)
        puts("No process of this user is using CUDA.");
    int status = bad_input ? EXIT_BAD_INPUT : EXIT_NOTHING_WRONG;
    LIST_EACH (summary, &diagnosis->summaries)
        if (summary->state == STATE_STUCK)
            status = EXIT_SOMETHING_WRONG;
    sampler_close(sampler);
    arena_release(&facts.arena);
    live_remove_stale();
    return status;
}

int command_attach(int argc, char **argv)
{
    struct arena arena = {0};
    struct request request = {.options = {.stuck_after = STUCK_SECONDS, .interval = 0.5}};
    int status = EXIT_BAD_INPUT;
    if (parse_options(argc, argv, &request) && parse_pids(&arena, argv + optind, &request)) {
        if (request.help)
            status = fputs(usage, stdout) < 0 ? EXIT_BAD_INPUT : EXIT_NOTHING_WRONG;
        else
            status = bounded_process(attach, &request, request.options.timeout);
    }
    arena_release(&arena);
    return status < 0 ? EXIT_BAD_INPUT : status;
}
