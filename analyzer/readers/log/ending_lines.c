#include "analyzer/readers/log/ending_lines.h"

#include <signal.h>
#include <string.h>

#include "analyzer/readers/log/fields.h"

enum field {
    NO_FIELD,
    PID,
    RANK,
    LOCAL_RANK,
    SIGNAL,    /* its number, its name or the C library's words */
    EXIT_CODE, /* negative for a signal, as Python gives it */
};

enum {
    SUMMARY_ROW_LINES = 4 /* between an entry's rank and its exit code */
};

// clang-format off
#define FATAL "(Killed|Terminated|Segmentation fault|Bus error|Aborted|Illegal instruction|Floating[ -]point exception)"
#define SRUN "srun: error: \\S+ (?:task (\\d+)|tasks [-,\\d]++): "
#define SLURM_CANCEL "\\*\\*\\* (?:JOB|STEP) \\S+ (?:ON \\S+ )?CANCELLED AT \\S+ DUE TO "

/* The first row that matches stands. `fields` says what each group holds. */
static struct row {
    const char *keyword;
    enum logged_ending_kind kind;
    struct pattern pattern;
    enum field fields[3];
    bool first_seen;
} rows[] = {
    /* torchrun: torch/distributed/elastic */
    {"(exitcode: ", LOGGED_STATUS, PATTERN("failed \\(exitcode: (-?\\d+)\\) local_rank: (\\d+) \\(pid: (\\d+)\\)"),
     {EXIT_CODE, LOCAL_RANK, PID}, true},
    {"closing signal", LOGGED_STOP, PATTERN("Sending process (\\d+) closing signal"), {PID}, false},
    {"death signal", LOGGED_SIGNAL, PATTERN("Received (?:Signals\\.)?(\\w+) death signal"), {SIGNAL}, false},
    {"got signal: ", LOGGED_SIGNAL, PATTERN("SignalException: Process \\d+ got signal: (\\d+)"), {SIGNAL}, false},
    /* torch/multiprocessing/spawn.py */
    {"terminated with", LOGGED_STATUS, PATTERN("process (\\d+) terminated with signal (\\w+)"), {LOCAL_RANK, SIGNAL}, true},
    {NULL, LOGGED_STATUS, PATTERN("process (\\d+) terminated with exit code (\\d+)"), {LOCAL_RANK, EXIT_CODE}, true},
    {"Terminating process", LOGGED_STOP, PATTERN("Terminating process (\\d+) via signal"), {PID}, false},
    /* argparse, llama.cpp and ollama end on a line of their own, with no traceback. */
    {".py: error: ", LOGGED_EXCEPTION, PATTERN("^\\S++(?<=\\.py:) error: (?:unrecognized|the following|argument|ambiguous)"), {0}, false},
    {"error loading model: ", LOGGED_EXCEPTION, PATTERN("llama_model_load: error loading model: "), {0}, false},
    {"more system memory", LOGGED_EXCEPTION, PATTERN("model requires more system memory"), {0}, false},
    /* vLLM and SGLang */
    {"[shutdown]", LOGGED_SIGNAL, PATTERN("\\[shutdown\\] .{0,60}?signal=(SIG\\w+)"), {SIGNAL}, false},
    {"SIGTERM received", LOGGED_SIGNAL, PATTERN("(SIGTERM) received\\. signum="), {SIGNAL}, false},
    /* DeepSpeed's launcher/launch.py. The command is that of its last rank, whichever failed. */
    {"exits with return code", LOGGED_STATUS, PATTERN("\\] exits with return code = (-?\\d+)"), {EXIT_CODE}, true},
    /* accelerate launch, or any script that starts the job with subprocess */
    {"died with <", LOGGED_STATUS,
     PATTERN("CalledProcessError: Command '\\['\\S*python[\\d.]*', .* died with <Signals\\.(\\w+)"), {SIGNAL}, false},
    /* Open MPI */
    {"noticed that process", LOGGED_STATUS,
     PATTERN("noticed that process rank (\\d+) with PID \\d+ on node \\S+ exited on signal (\\d+)"), {RANK, SIGNAL}, true},

    /* Slurm: slurmstepd/req.c, srun's launch.c and the cgroup task plugin */
    {"CANCELLED AT", LOGGED_TIME_LIMIT, PATTERN(SLURM_CANCEL "TIME LIMIT"), {0}, false},
    {NULL, LOGGED_PREEMPTION, PATTERN(SLURM_CANCEL "(?:PREEMPTION|JOB REQUEUE)"), {0}, false},
    {NULL, LOGGED_NODE_FAILURE, PATTERN(SLURM_CANCEL "NODE FAILURE"), {0}, false},
    {NULL, LOGGED_CANCEL, PATTERN("\\*\\*\\* JOB \\S+ (?:ON \\S+ )?CANCELLED AT "), {0}, false},
    {NULL, LOGGED_STEP_CANCEL, PATTERN("\\*\\*\\* STEP \\S+ (?:ON \\S+ )?CANCELLED AT "), {0}, false},
    /* It names the task that reported the step's OOM kill, which need not be the one killed. */
    {"srun: error", LOGGED_OOM_KILL, PATTERN("srun: error: \\S+ tasks? \\S+ Out Of Memory"), {0}, false},
    {NULL, LOGGED_STATUS, PATTERN(SRUN "Exited with exit code (\\d+)"), {RANK, EXIT_CODE}, false},
    {NULL, LOGGED_STATUS, PATTERN(SRUN FATAL), {RANK, SIGNAL}, false},
    {"kill event", LOGGED_OOM_KILL, PATTERN("Detected \\d+ oom[-_]kill event"), {0}, false},
    {"exceeded memory", LOGGED_OOM_KILL, PATTERN("exceeded memory limit \\(\\d+ > \\d+\\), being killed"), {0}, false},
    /* PBS and LSF */
    {"killed", LOGGED_TIME_LIMIT, PATTERN("PBS: job killed: walltime |TERM_RUNLIMIT: job killed"), {0}, false},
    {NULL, LOGGED_OOM_KILL, PATTERN("PBS: job killed: v?mem |TERM_MEMLIMIT: job killed"), {0}, false},
    {NULL, LOGGED_CANCEL, PATTERN("TERM_OWNER: job killed"), {0}, false},
    /* Linux's mm/oom_kill.c, and kubectl describe */
    {NULL, LOGGED_OOM_KILL, PATTERN("[Oo]ut of memory[^:]{0,40}: Kill(?:ed)? process (\\d+) "), {PID}, false},
    {NULL, LOGGED_OOM_KILL, PATTERN("(?i:reason)\"?: ++\"?OOMKilled"), {0}, false},
    /* coreutils: timeout --verbose */
    {"sending signal", LOGGED_TIME_LIMIT, PATTERN("timeout: sending signal (\\w+) to command"), {SIGNAL}, false},

    /* torch/csrc/DataLoader.cpp */
    {"DataLoader worker (", LOGGED_WORKER_DEATH,
     PATTERN("DataLoader worker \\(pid (\\d+)\\) is killed by signal: (.+)"), {PID, SIGNAL}, false},
    {"encountered in worker", LOGGED_WORKER_DEATH, PATTERN("ERROR: Unexpected (.+) encountered in worker"), {SIGNAL}, false},
    /* UCX's handler, and libstdc++'s for an exception that nothing caught */
    {"Caught signal", LOGGED_CRASH, PATTERN("Caught signal (\\d+) \\([A-Z][a-z -]+: "), {SIGNAL}, false},
    {"what():", LOGGED_ABORT_MESSAGE, PATTERN("^what\\(\\): "), {0}, false},
    /* bash in a script; zsh; then any shell, whose word may follow a progress bar */
    {"Segmentation fault", LOGGED_STATUS, PATTERN(": line \\d+: ++(\\d+) " FATAL), {PID, SIGNAL}, false},
    {NULL, LOGGED_STATUS, PATTERN("^zsh: (?i)" FATAL " "), {SIGNAL}, false},
    {"Bus error", LOGGED_STATUS, PATTERN("(?:^|\\d<[^\\]]++\\] *+)" FATAL "(?: ++\\(core dumped\\))?$"), {SIGNAL}, false},
};

/* torchrun's closing summary has an entry of several rows for each rank that failed. */
static struct pattern summary_heading = PATTERN("^Root Cause \\(first observed failure\\)");
static struct pattern summary_rank = PATTERN("^rank ++: (\\d+) \\(local_rank: (\\d+)\\)");
static struct row summary_status =
    {NULL, LOGGED_STATUS, PATTERN("^exitcode ++: (-?\\d+) \\(pid: (\\d+)\\)"), {EXIT_CODE, PID}, false};
static struct pattern spawned_error = PATTERN("^-- Process (\\d+) terminated with the following error");
// clang-format on

void add_ending_line_keywords(struct matcher *matcher)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].keyword)
            matcher_add(matcher, rows[i].keyword, strlen(rows[i].keyword), KEYWORD_ENDING, 0);
    matcher_add_all(matcher, KEYWORD_ENDING,
                    WORDS("first observed failure", "(local_", "exitcode  :", "Kill process",
                          "Terminated", "Aborted", "Illegal instruction", "point exception"));
}

static void set_field(struct logged_ending *ending, enum field field, const char *text)
{
    bool negative = *text == '-';
    int64_t number = number_at(text + negative);
    if (field == PID)
        ending->pid = number;
    else if (field == RANK)
        ending->rank = number;
    else if (field == LOCAL_RANK)
        ending->local_rank = number;
    else if (field == EXIT_CODE && !negative)
        ending->status = number;
    else if (number == UNKNOWN)
        ending->signal = signal_called(text) ?: UNKNOWN;
    else if (number > 0 && number < NSIG)
        ending->signal = number;
}

static struct logged_ending fields_of(const struct row *row, const struct match *match,
                                      const struct line *line)
{
    /* On a launcher's own line, a prefix is the launcher's number and not the failed process's. */
    bool by_process = row->kind == LOGGED_CRASH || row->kind == LOGGED_ABORT_MESSAGE ||
                      row->kind == LOGGED_WORKER_DEATH || row->kind == LOGGED_EXCEPTION;
    struct logged_ending ending = {.kind = row->kind,
                                   .line = line->number,
                                   .rank = by_process ? line->rank : UNKNOWN,
                                   .local_rank = UNKNOWN,
                                   .pid = UNKNOWN,
                                   .signal = UNKNOWN,
                                   .status = UNKNOWN,
                                   .first_seen = row->first_seen};
    if (row->kind == LOGGED_EXCEPTION)
        ending.error = host_error_of(line->text);
    for (size_t i = 0; i < COUNT_OF(row->fields) && row->fields[i]; i++)
        if (match->group[i + 1].start)
            set_field(&ending, row->fields[i], match->group[i + 1].start);
    return ending;
}

static struct kept_ending *keep(struct ending_store *store, struct logged_ending ending,
                                struct line *line, const char *quote)
{
    struct ending_key key = {ending.kind, ending.pid == UNKNOWN ? ending.rank : UNKNOWN, ending.pid,
                             ending.pid == UNKNOWN ? ending.local_rank : 0};
    struct kept_ending *known = find_ending(store, key);
    /* What follows a request is judged by it, so its first mention counts. */
    if (known && ending.kind >= LOGGED_STEP_CANCEL &&
        known->progress.shown == store->progress.shown)
        return NULL;
    ending.first_seen |= known && known->ending.first_seen;
    struct kept_ending *kept = keep_ending(store, key, line, quote);
    if (kept)
        kept->ending = ending;
    return kept;
}

static bool read_summary(struct ending_store *store, struct launcher_summary *summary,
                         struct line *line)
{
    struct match match;
    if (line_matches(line, &summary_heading, NULL)) {
        *summary = (struct launcher_summary){.root_cause = true};
    } else if (line_matches(line, &summary_rank, &match)) {
        *summary = (struct launcher_summary){line->number, number_at(match.group[1].start),
                                             number_at(match.group[2].start),
                                             summary->root_cause && !summary->line};
    } else if (line_matches(line, &spawned_error, &match)) {
        *summary =
            (struct launcher_summary){line->number, UNKNOWN, number_at(match.group[1].start), true};
    } else if (line_matches(line, &summary_status.pattern, &match)) {
        struct logged_ending ending = fields_of(&summary_status, &match, line);
        if (summary->line && line->number - summary->line <= SUMMARY_ROW_LINES) {
            ending.rank = summary->rank;
            ending.local_rank = summary->local_rank;
            ending.first_seen = summary->root_cause;
        }
        keep(store, ending, line, line->text);
    } else {
        return false;
    }
    line->unrepeatable = true;
    return true;
}

struct kept_ending *read_ending_line(struct ending_store *store, struct launcher_summary *summary,
                                     struct line *line)
{
    struct match match;
    if (read_summary(store, summary, line))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (line_matches(line, &rows[i].pattern, &match))
            return keep(store, fields_of(&rows[i], &match, line), line, line->text);
    return NULL;
}
