#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "analyzer/commands/commands.h"
#include "analyzer/commands/options.h"
#include "analyzer/facts/json_values.h"
#include "analyzer/readers/live/recover.h"
#include "analyzer/readers/log/log.h"
#include "analyzer/readers/runs/load.h"
#include "analyzer/readers/source.h"
#include "analyzer/rules/gpu_failure.h"
#include "analyzer/views/repro_script.h"
#include "analyzer/views/run_list.h"
#include "analyzer/views/sentences.h"
#include "analyzer/views/verdict_html.h"
#include "analyzer/views/verdict_json.h"
#include "analyzer/views/verdict_text.h"

static const char usage[] =
    "Usage: cudnnwatch report [OPTION...] [PATH...]\n"
    "\n"
    "Says why a run failed. A PATH is a trace folder, a trace, the job's own log (plain or .gz),\n"
    "or - for standard input. With none, it reads the newest run in $CUDNNWATCH_DIR, or else in\n"
    "./cudnnwatch-logs. It needs neither a GPU nor the machine that failed.\n"
    "\n"
    "Options:\n"
    "  -v, --verbose    every failure with its stacks, and the libraries that were loaded\n"
    "  --json           print JSON instead of text\n"
    "  --html FILE      also write one self-contained page\n"
    "  --repro FILE     also write a PyTorch script that makes the failing convolution again\n"
    "  --list           list the runs and attempts in the traces, or in a log, newest first\n"
    "  --run N|NAME     report on this one instead of the newest\n"
    "  --job ID         report on the newest attempt of this scheduler job\n"
    "  --pid PID        report on the run that this process belongs to\n"
    "  -h, --help       print this\n"
    "\n"
    "Examples:\n"
    "  cudnnwatch report\n"
    "  cudnnwatch report cudnnwatch-logs slurm-4711.out\n"
    "  kubectl logs trainer-0 | cudnnwatch report -\n"
    "  cudnnwatch report --run 2 --html ticket.html\n"
    "  cudnnwatch report --repro repro.py; python repro.py\n"
    "  cudnnwatch report --json | jq -r .verdict.action\n"
    "\n"
    "Exits with 0 if no GPU failure ended the run, 1 if one did, and 2 for unreadable input\n"
    "or a FILE that could not be written.\n";

struct request {
    struct load_options load;
    struct text_options text;
    bool json, list, help;
    const char *html, *repro;
};

static bool parse_options(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"verbose", no_argument, NULL, 'v'},    {"json", no_argument, NULL, 'j'},
        {"html", required_argument, NULL, 'H'}, {"repro", required_argument, NULL, 'R'},
        {"list", no_argument, NULL, 'l'},       {"run", required_argument, NULL, 'r'},
        {"job", required_argument, NULL, 'J'},  {"pid", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    for (int option; (option = next_option(argc, argv, ":vh", options)) != -1;) {
        switch (option) {
        case 'v':
            request->text.verbose = true;
            break;
        case 'j':
            request->json = true;
            break;
        case 'H':
            request->html = optarg;
            break;
        case 'R':
            request->repro = optarg;
            break;
        case 'l':
            request->list = true;
            break;
        case 'r':
            request->load.wanted.run = optarg;
            break;
        case 'J':
            request->load.wanted.job = optarg;
            break;
        case 'p':
            request->load.wanted.pid = optarg;
            break;
        case 'h':
            request->help = true;
            break;
        default:
            return false;
        }
    }
    if (request->list && (request->json || request->html || request->repro)) {
        complain("report: --list prints text only");
        return false;
    }
    return true;
}

/* Whether there is a file with something in it, that is not seen to begin with `start`. */
static bool holds_something_else(const char *path, const char *start)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return false;
    FILE *file = fopen(path, "re");
    if (!file)
        return true;
    while (*start && fgetc(file) == *start)
        start++;
    fclose(file);
    return *start;
}

/* Someone who takes these for switches writes `report --html job.log`, and would lose the log. */
static bool may_overwrite(const struct request *request)
{
    const char *page = request->html, *script = request->repro;
    if (page && !text_ends_with(page, ".html") && !text_ends_with(page, ".htm") &&
        !text_starts_with(page, "/dev/std") && holds_something_else(page, "<")) {
        complain("%s: not overwriting a file that is no HTML page; --html takes the page's name",
                 page);
        return false;
    }
    if (script && holds_something_else(script, REPRO_FIRST_LINE)) {
        complain("%s: not overwriting a file that --repro did not write; it takes the name of a "
                 "new script",
                 script);
        return false;
    }
    return true;
}

/* Closes the file, which may be NULL, and says so if it was not written. */
static bool finish_file(const char *path, FILE *file)
{
    if (file) {
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed)
            return true;
    }
    complain("%s: %s", path, strerror(errno));
    return false;
}

static bool write_html(const char *path, struct facts *facts, const struct verdict *verdict)
{
    FILE *page = fopen(path, "we");
    if (page)
        print_verdict_html(page, facts, verdict);
    return finish_file(path, page);
}

static bool write_repro(const char *path, struct facts *facts, const struct verdict *verdict)
{
    struct arena *arena = &facts->arena;
    struct repeatable_convolution call;
    const struct message *obstacle = find_repeatable(
        arena, &facts->output, verdict->cause == CAUSE_NONE ? NULL : verdict->failure, &call);
    fflush(stdout);
    if (obstacle) {
        complain("cannot write %s: %s", path, message_text(arena, obstacle));
        return false;
    }
    FILE *script = fopen(path, "we");
    if (script)
        print_repro_script(script, arena, verdict, &call);
    return finish_file(path, script);
}

static int report(struct facts *facts, char **paths, size_t count, const struct request *request)
{
    if (!may_overwrite(request) || !load_run(facts, paths, count, &request->load))
        return EXIT_BAD_INPUT;
    live_remove_stale();
    const struct verdict *verdict = judge(&facts->arena, facts);
    read_source(facts, verdict->process, &verdict->place);
    read_holding_lines(facts, verdict->process, &verdict->holding_lines);
    if (request->json)
        print_json(stdout, verdict_json(facts, verdict));
    else
        print_verdict(stdout, facts, verdict, &request->text);
    if ((request->html && !write_html(request->html, facts, verdict)) ||
        (request->repro && !write_repro(request->repro, facts, verdict)))
        return EXIT_BAD_INPUT;
    return verdict->cause == CAUSE_NONE ? EXIT_NOTHING_WRONG : EXIT_SOMETHING_WRONG;
}

static bool list_runs(struct facts *facts, char **paths, size_t count)
{
    struct inputs inputs = {.reader.facts = facts, .log_run = LAST_RUN};
    if (!read_inputs(&inputs, paths, count))
        return false;
    attempt_list attempts = find_attempts(&facts->arena, &inputs);
    struct attempt_index index = {.arena = &facts->arena,
                                  .folders = &inputs.folders,
                                  .attempts = &attempts,
                                  .ended_on_gpu_failure = ended_on_gpu_failure};
    listed_runs runs = {0};
    LIST_EACH (attempt, &attempts) {
        const struct process *first =
            attempt->traces.count ? attempt->traces.items[0]->process : NULL;
        *LIST_PUSH(&facts->arena, &runs) =
            (struct listed_run){.first = first,
                                .name = first ? first->run : attempt->untraced_run,
                                .started = attempt->first_start,
                                .traces = attempt->traces.count,
                                .failed = attempt_failed(&index, attempt)};
    }
    if (runs.count || !facts->output.logs.count)
        print_run_list(stdout, &facts->arena, &runs);
    else
        LIST_EACH (log, &facts->output.logs)
            print_logged_runs(stdout, &facts->arena, log, facts->output.logs.count > 1);
    LIST_EACH (problem, &inputs.passed_over)
        complain("%s", *problem);
    return true;
}

int command_report(int argc, char **argv)
{
    struct request request = {.load.ended_on_gpu_failure = ended_on_gpu_failure};
    if (!parse_options(argc, argv, &request))
        return EXIT_BAD_INPUT;
    if (request.help) {
        fputs(usage, stdout);
        return EXIT_NOTHING_WRONG;
    }
    struct facts facts = {0};
    int status;
    if (request.list)
        status =
            list_runs(&facts, argv + optind, argc - optind) ? EXIT_NOTHING_WRONG : EXIT_BAD_INPUT;
    else
        status = report(&facts, argv + optind, argc - optind, &request);
    arena_release(&facts.arena);
    return status;
}
