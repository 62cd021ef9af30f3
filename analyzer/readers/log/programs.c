#include "analyzer/readers/log/programs.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    LARGEST_WORLD = 1 << 18
};

static struct pattern size_field = PATTERN("\\G['\"]? ?[:= ] ?(\\d++)(?![.\\w])");

void add_program_keywords(struct matcher *matcher)
{
    for (int row = 0; row < PROGRAM_COUNT; row++)
        for (size_t i = 0; i < PROGRAM_NAMES && programs[row].banners[i]; i++)
            matcher_add(matcher, programs[row].banners[i], strlen(programs[row].banners[i]),
                        KEYWORD_PROGRAM, row);
    matcher_add_all(matcher, KEYWORD_WORLD,
                    WORDS("world_size", "world size", " nranks", "nproc_per_node", "nproc-per-node",
                          "distributed processes registered. Starting with", "Num processes"));
}

void read_program(struct job_output *output, const struct line *line)
{
    EACH_HIT (hit, line, KEYWORD_PROGRAM)
        output->programs |= PROGRAM_BIT(hit->row);
}

void read_world_size(struct job_output *output, const struct line *line)
{
    struct match match;
    EACH_HIT (hit, line, KEYWORD_WORLD) {
        int64_t size = line_matches_at(line, hit->end, &size_field, &match)
                           ? number_at(match.group[1].start)
                           : UNKNOWN;
        if (size > output->world_size && size <= LARGEST_WORLD)
            output->world_size = size;
    }
}
