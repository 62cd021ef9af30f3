/* What the trace reader makes of the gaps in a trace. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/readers/trace/trace.h"

#define PROCESS(fields) "{'type':'process','format':1,'pid':7" fields "}\n"
#define FAILURE_AFTER(launches)                                                                    \
    "{'type':'failure','id':1,'call':'cudaDeviceSynchronize','driver_log':'why',"                  \
    "'unsynchronised':{'count':" #launches ",'overflowed':false}}\n"
#define LAUNCHES                                                                                   \
    "{'type':'launch','failure':1,'kernel':'cudaGraphLaunch','count':2}\n"                         \
    "{'type':'launch','failure':1,'count':1}\n"

static struct facts facts;

/* Apostrophes stand for quotation marks. */
static const struct process *read_trace(const char *records)
{
    char *text = arena_strdup(&facts.arena, records);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    struct trace_reader reader = {.facts = &facts};
    assert_null(trace_read_text(&reader, text, strlen(text), "trace"));
    const struct process *process = reader.traces.items[0].process;
    trace_reader_close(&reader);
    return process;
}

static void each_gap_is_a_fact_of_its_own(void **state)
{
    (void)state;
    struct coverage coverage =
        read_trace(PROCESS("") "{'type':'coverage','unseen_launches':['import'],"
                               "'unseen_code':['/a.so'],'uncounted_memory':[]}\n")
            ->coverage;
    assert_true(coverage.launches_unseen && !coverage.memory_uncounted && !coverage.python_unknown);
    assert_true(coverage.unseen_code.count == 1 && !strcmp(coverage.unseen_code.items[0], "/a.so"));
    coverage =
        read_trace(PROCESS("") "{'type':'coverage','unseen_launches':[],"
                               "'uncounted_memory':['pool','no_room'],'python_unknown':true}\n")
            ->coverage;
    assert_true(!coverage.launches_unseen && coverage.memory_uncounted && coverage.python_unknown);
}

static void a_layer_that_is_off_is_a_gap(void **state)
{
    (void)state;
    struct coverage coverage = read_trace(PROCESS(",'driver_layer':false"))->coverage;
    assert_true(coverage.launches_unseen && coverage.memory_uncounted);
    coverage = read_trace(PROCESS(",'library_layer':false"))->coverage;
    assert_true(coverage.launches_unseen && !coverage.memory_uncounted);
    assert_false(read_trace(PROCESS(",'driver_layer':true"))->coverage.launches_unseen);
}

static void graphs_and_unnamed_launches_are_kept(void **state)
{
    (void)state;
    const struct failure *failure =
        read_trace(PROCESS("") FAILURE_AFTER(3) LAUNCHES)->failures.items;
    assert_false(failure->launches_overflowed);
    assert_int_equal(failure->launches.count, 2);
    assert_true(failure->launches.items[0].graph);
    assert_true(!failure->launches.items[1].graph && !failure->launches.items[1].kernel);
}

static void launches_that_did_not_reach_the_file_are_an_overflow(void **state)
{
    (void)state;
    assert_true(
        read_trace(PROCESS("") FAILURE_AFTER(4) LAUNCHES)->failures.items->launches_overflowed);
}

static void a_repeat_keeps_the_drivers_log(void **state)
{
    (void)state;
    const struct process *process = read_trace(PROCESS("") FAILURE_AFTER(
        0) "{'type':'repeat','id':1,'count':2,'call':'cudaDeviceSynchronize'}\n");
    assert_string_equal(process->failures.items->driver_log.items[0], "why");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_gap_is_a_fact_of_its_own),
        cmocka_unit_test(a_layer_that_is_off_is_a_gap),
        cmocka_unit_test(graphs_and_unnamed_launches_are_kept),
        cmocka_unit_test(launches_that_did_not_reach_the_file_are_an_overflow),
        cmocka_unit_test(a_repeat_keeps_the_drivers_log),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&facts.arena);
    return failed;
}
