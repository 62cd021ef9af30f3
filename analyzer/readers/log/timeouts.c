/*
 * The forms, from ProcessGroupNCCL.cpp and ProcessGroupWrapper.cpp in PyTorch 1.10 to 2.9:
 *
 *   [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE, ...
 *   [PG 1 Rank 1] Timeout at NCCL work: 7, last enqueued NCCL work: 9, last completed NCCL work: 6
 *   [PG ID 0 PG GUID 0(default_pg) Rank 0] ... last enqueued work: 6, last completed work: 6
 *   Rank 1 is running collective: CollectiveFingerPrint(SequenceNumber=7, OpType=ALLREDUCE, ...
 *
 * Those ranks count within the process group, which only some of the lines name.
 */
#include "analyzer/readers/log/timeouts.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    MOST_REPORTS = 1 << 14,
    MOST_STACKS = 64,
    MOST_OF_A_RANK = 4,
    HIGHEST_RANK = 1 << 18,
};

/* One rank's place in one process group. */
struct rank_report {
    struct rank_report *earlier; /* of the same rank */
    int64_t job_rank, rank, group, enqueued, completed, least_size;
    bool has_call, is_default_group, raised;
    struct collective_call call;
    char *stack;
    struct progress progress;
};

// clang-format off
static struct pattern timed_out = PATTERN(
    "\\[Rank (\\d++)\\] Watchdog caught collective operation timeout: WorkNCCL\\((?:SeqNum=(\\d++), )?"
    "OpType=(\\w++)(?:, NumelIn=(\\d++), NumelOut=(\\d++))?");
static struct pattern group_tag = PATTERN(
    "\\[PG (?:ID )?(\\d++)(?: PG GUID (\\w++))?(?: ?\\((\\w*+)\\))? Rank (\\d++)\\]");
static struct pattern counts = PATTERN(
    "[lL]ast enqueued (?:NCCL )?work: (-?\\d++),.{0,60}?last completed (?:NCCL )?work: (-?\\d++)");
static struct pattern fingerprint = PATTERN(
    "Rank (\\d++) is running (?:inconsistent )?collective: CollectiveFingerPrint\\("
    "(?:SequenceNumber=(\\d++),? ?)?OpType=(\\w++)(?:, TensorShape=\\[([\\d, ]*+)\\])?");
/* The flight recorder's stack of that call follows, innermost first and with no prefix. */
static struct pattern stack_heading = PATTERN("Stack trace of the failed collective:");
static struct pattern recorded_frame = PATTERN("^#\\d++ (\\S{1,100}+) from (\\S{1,300}):(\\d{1,9}+)$");
// clang-format on

/* c10d's OpType, by a part of its name. Where `sized` is false, ranks may give different sizes. */
static const struct {
    const char *part;
    enum collective_operation operation;
    bool sized;
} operations[] = {
    {"ALLREDUCE", OPERATION_ALL_REDUCE, true}, {"BARRIER", OPERATION_ALL_REDUCE, false},
    {"BROADCAST", OPERATION_BROADCAST, true},  {"REDUCE_SCATTER", OPERATION_REDUCE_SCATTER, true},
    {"REDUCE", OPERATION_REDUCE, true},        {"ALLGATHER", OPERATION_ALL_GATHER, true},
    {"ALLTOALL", OPERATION_ALL_TO_ALL, false}, {"GATHER", OPERATION_GATHER, false},
    {"SCATTER", OPERATION_SCATTER, false},     {"SEND", OPERATION_SEND, false},
    {"RECV", OPERATION_RECEIVE, false},
};

void add_timeout_keywords(struct matcher *matcher)
{
    matcher_add_all(
        matcher, KEYWORD_TIMEOUT,
        WORDS("WorkNCCL(", "last enqueued ", "CollectiveFingerPrint(", "the failed collective:"));
}

static struct collective_call open_call(int64_t sequence)
{
    return (struct collective_call){.operation = OPERATION_UNKNOWN,
                                    .sequence = sequence,
                                    .order = sequence,
                                    .count = UNKNOWN,
                                    .peer = UNKNOWN,
                                    .completed = ANSWER_NO};
}

static struct collective_call failed_call(struct span name, int64_t sequence, int64_t count)
{
    struct collective_call call = open_call(sequence < INT32_MAX ? sequence : UNKNOWN);
    call.given_up = true;
    count = count < INT64_C(1) << 50 ? count : UNKNOWN; /* some releases give -1, unsigned */
    call.count = count;
    for (size_t i = COUNT_OF(operations); i--;)
        if (memmem(name.start, span_length(name), operations[i].part, strlen(operations[i].part))) {
            call.operation = operations[i].operation;
            call.count = operations[i].sized ? count : UNKNOWN;
        }
    return call;
}

/* A rank's lines about one group come together. `group` may be UNKNOWN. NULL past the limits. */
static struct rank_report *report_of(struct timeouts *timeouts, int64_t job_rank, int64_t rank,
                                     int64_t group)
{
    if (rank < 0 || rank >= HIGHEST_RANK)
        return NULL;
    struct rank_report *latest = table_find(&timeouts->latest_by_rank, &job_rank, sizeof job_rank);
    size_t count = 0;
    for (struct rank_report *known = latest; known; known = known->earlier, count++)
        if (known->rank == rank &&
            (known->group == group || known->group == UNKNOWN || group == UNKNOWN))
            return known;
    if (count >= MOST_OF_A_RANK || timeouts->list.count >= MOST_REPORTS)
        return NULL;
    struct rank_report *report = arena_alloc(timeouts->arena, sizeof *report);
    *report = (struct rank_report){.earlier = latest,
                                   .job_rank = job_rank,
                                   .rank = rank,
                                   .group = group,
                                   .enqueued = UNKNOWN,
                                   .completed = UNKNOWN};
    table_entry(timeouts->arena, &timeouts->latest_by_rank, &job_rank, sizeof job_rank)->value =
        *LIST_PUSH(timeouts->arena, &timeouts->list) = report;
    return report;
}

/* The first that a rank gave up is the one that held the rest. */
static void set_call(struct rank_report *report, struct collective_call call)
{
    if (!report->has_call || call.sequence < report->call.sequence)
        report->call = call;
    report->has_call = true;
}

static void keep_stack(struct timeouts *timeouts, struct rank_report *report,
                       const struct line *line, const struct stack_text *stack)
{
    if (line->exception && stack->length && !report->stack && timeouts->list.count <= MOST_STACKS)
        report->stack = arena_strndup(timeouts->arena, stack->rows, stack->length);
}

static int64_t elements_in(struct span shape)
{
    double count = 1;
    for (const char *at = shape.start; at && at < shape.end && count < 0x1p50;
         at = strchrnul(at, ',') + 1)
        count *= (double)number_at(at + (*at == ' '));
    return shape.start && count >= 0 && count < 0x1p50 ? (int64_t)count : UNKNOWN;
}

/* The rank that prints it comes first, and then the one that it differs from. */
static void read_fingerprints(struct timeouts *timeouts, const struct line *line,
                              const struct stack_text *stack, struct progress progress)
{
    struct match match;
    bool own = true;
    for (const char *at = line->text; line_matches_at(line, at, &fingerprint, &match);
         at = match.group[0].end, own = false) {
        int64_t rank = number_at(match.group[1].start);
        struct rank_report *report = report_of(timeouts, rank, rank, UNKNOWN);
        if (!report)
            return;
        set_call(report, failed_call(match.group[3], number_at(match.group[2].start),
                                     elements_in(match.group[4])));
        report->call.refused = true;
        report->progress = progress;
        report->raised |= own;
        if (own)
            keep_stack(timeouts, report, line, stack);
    }
}

/* PyTorch gives -1 for none. */
static int64_t count_at(const char *text)
{
    int64_t count = *text == '-' ? 0 : number_at(text);
    return count < INT32_MAX ? count : 0;
}

static int64_t group_named(const struct match *tag)
{
    struct span name = tag->group[2].start ? tag->group[2] : tag->group[1];
    uint32_t hash = 0;
    for (const char *at = name.start; at < name.end; at++)
        hash = hash * 31 + (unsigned char)*at;
    return hash;
}

static void start_recorded_stack(struct timeouts *timeouts, struct line *line)
{
    struct rank_report *report =
        table_find(&timeouts->latest_by_rank, &line->rank, sizeof line->rank);
    timeouts->recording =
        report && !report->stack && timeouts->list.count <= MOST_STACKS ? report : NULL;
    if (timeouts->recording)
        report->stack = arena_alloc(timeouts->arena, STACK_BYTES);
    line_follow(line, 1);
}

void read_recorded_frame(struct timeouts *timeouts, struct line *line)
{
    struct match match;
    if (line_matches(line, &recorded_frame, &match))
        put_outer_frame(timeouts->recording->stack, match.group[2], match.group[3], match.group[1]);
    else
        timeouts->recording = NULL;
    line_follow(line, timeouts->recording != NULL);
}

void read_timeout(struct timeouts *timeouts, struct line *line, const struct stack_text *stack,
                  struct progress progress)
{
    line->unrepeatable = true;
    if (line_matches(line, &stack_heading, NULL))
        start_recorded_stack(timeouts, line);
    read_fingerprints(timeouts, line, stack, progress);
    struct match work, tag, figures;
    bool has_work = line_matches_at(line, line->whole, &timed_out, &work);
    bool has_tag = line_matches_at(line, line->whole, &group_tag, &tag);
    bool has_counts = has_tag && line_matches(line, &counts, &figures);
    if (!has_work && !has_counts)
        return;
    int64_t rank = number_at(has_work ? work.group[1].start : tag.group[4].start);
    /* The abort repeats the watchdog's line with no prefix, so its job's rank is not known. */
    if (line->rank == UNKNOWN && timeouts->list.count && strstr(line->text, "what():"))
        return;
    struct rank_report *report = report_of(timeouts, line->rank_is_stated ? line->rank : rank, rank,
                                           has_tag ? group_named(&tag) : UNKNOWN);
    if (!report)
        return;
    report->progress = progress;
    if (has_tag) {
        report->group = group_named(&tag);
        report->is_default_group = number_at(tag.group[1].start) == 0;
    }
    if (has_counts && report->enqueued == UNKNOWN) {
        report->enqueued = count_at(figures.group[1].start);
        report->completed = count_at(figures.group[2].start);
    }
    if (!has_work)
        return;
    int64_t in = number_at(work.group[4].start), out = number_at(work.group[5].start);
    set_call(report, failed_call(work.group[3], number_at(work.group[2].start), in));
    if (report->call.operation == OPERATION_ALL_GATHER && in > 0 && out / in < HIGHEST_RANK)
        report->least_size = out / in;
    keep_stack(timeouts, report, line, stack);
}

static void add_view(struct arena *arena, struct process *process, const struct rank_report *report,
                     int64_t group)
{
    struct communicator *view = LIST_PUSH(arena, &process->collectives.communicators);
    struct collective_call call = report->call;
    call.python = stack_frames(arena, report->stack);
    call.noticed_here = report->raised;
    call.order = call.sequence = call.sequence == UNKNOWN ? 0 : call.sequence;
    *view = (struct communicator){
        .id = (uint64_t)group + 2,
        .child = UNKNOWN,
        .rank = report->rank,
        .size = report->least_size ?: UNKNOWN,
        .device = UNKNOWN,
        .state = COMMUNICATOR_READY,
        .issued = report->enqueued > call.sequence ? report->enqueued : call.sequence,
        .completed = report->has_call ? call.sequence - 1 : report->completed,
        .of_all_ranks = report->is_default_group};
    if (report->has_call)
        *LIST_PUSH(arena, &view->calls) = call;
    else if (view->issued > view->completed)
        *LIST_PUSH(arena, &view->calls) = open_call(view->completed + 1);
    process->collectives.known = true;
}

/* The one group that the reports name, or those with a call; else UNKNOWN. */
static int64_t only_group(const struct timeouts *timeouts, bool with_call)
{
    int64_t group = UNKNOWN;
    LIST_EACH (report, &timeouts->list) {
        if ((with_call && !(*report)->has_call) || (*report)->group == UNKNOWN)
            continue;
        if (group != UNKNOWN && group != (*report)->group)
            return UNKNOWN;
        group = (*report)->group;
    }
    return group;
}

void add_timeout_facts(const struct timeouts *timeouts, struct log_processes *processes,
                       struct progress progress)
{
    /* A line that names no group is of the only one in question. */
    int64_t usual = only_group(timeouts, true);
    usual = usual == UNKNOWN ? only_group(timeouts, false) : usual;
    LIST_EACH (each, &timeouts->list) {
        const struct rank_report *report = *each;
        if (!went_far_since(report->progress, progress))
            add_view(&processes->facts->arena, log_process(processes, report->job_rank), report,
                     report->group == UNKNOWN ? usual : report->group);
    }
}
