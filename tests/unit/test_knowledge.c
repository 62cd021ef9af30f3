/* The tables' own rules, and the matcher that the log reader searches them with. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/knowledge/architectures.h"
#include "analyzer/knowledge/phrases.h"
#include "analyzer/readers/log/errors.h"
#include "analyzer/readers/log/keywords.h"
#include "common/status.h"

static void each_phrase_is_distinct_and_stands_for_something_real(void **state)
{
    (void)state;
    for (size_t i = 0; i < phrase_count; i++) {
        const char *status = phrases[i].status;
        if (status)
            assert_true(status_code(STATUS_RUNTIME, status) > 0 ||
                        status_code(STATUS_CUBLAS, status) > 0 ||
                        status_code(STATUS_NCCL, status) > 0);
        for (size_t j = 0; j < i; j++)
            if (strcasecmp(phrases[i].words, phrases[j].words) == 0)
                fail_msg("\"%s\" has two rows", phrases[i].words);
    }
}

/* The matcher looks at every second byte, so each alignment of the line is tried. */
static void each_phrase_is_whole_words_of_its_example(void **state)
{
    (void)state;
    static const char *const examples[] = {
#define MEANS(words, status, needs, example) example,
#define SHOWS(words, symptom, needs, example) example,
#include "analyzer/knowledge/phrases.def"
    };
    static struct line line;
    struct arena arena = {0};
    struct matcher *matcher = arena_alloc(&arena, sizeof *matcher);
    matcher->arena = &arena;
    add_phrase_keywords(matcher);
    for (size_t row = 0; row < phrase_count; row++)
        for (int shift = 0; shift < 8; shift++) {
            find_keywords(matcher, &line, arena_printf(&arena, "%*s%s", shift, "", examples[row]),
                          1);
            bool found = false;
            EACH_HIT (hit, &line, KEYWORD_PHRASE)
                found |= hit->row == (int)row;
            if (!found)
                fail_msg("\"%s\" is not in its example", phrases[row].words);
        }
    arena_release(&arena);
}

static void code_runs_only_where_it_can(void **state)
{
    (void)state;
    static const struct {
        struct code_image image;
        int capability;
        enum code_fit fit;
    } rows[] = {
        {{80, false, 0}, 86, FIT_NATIVE},   {{86, false, 0}, 80, FIT_NONE},
        {{75, false, 0}, 86, FIT_NONE},     {{80, false, 0}, 87, FIT_NONE},
        {{50, true, 0}, 86, FIT_PTX},       {{120, true, 0}, 70, FIT_NONE},
        {{100, false, 'a'}, 103, FIT_NONE}, {{100, true, 'f'}, 103, FIT_PTX},
        {{100, true, 'f'}, 120, FIT_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(code_image_fit(&rows[i].image, rows[i].capability), rows[i].fit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_phrase_is_distinct_and_stands_for_something_real),
        cmocka_unit_test(each_phrase_is_whole_words_of_its_example),
        cmocka_unit_test(code_runs_only_where_it_can),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
