#include "analyzer/readers/log/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/readers/log/scan.h"

const char *log_read_descriptor(struct facts *facts, int descriptor, const char *name, size_t run)
{
    struct arena scratch = {0};
    struct input *input = arena_alloc(&scratch, sizeof *input);
    struct reader *reader = reader_create(&scratch, facts, run);
    input_open(input, descriptor);
    struct line_place last = scan_input(&scratch, input, reader, facts->output.lines + 1);
    input_close(input);

    const char *refusal = input->refusal;
    if (!refusal && input->damage) {
        facts->output.partial = true;
        *LIST_PUSH(&facts->arena, &facts->notes) = arena_printf(
            &facts->arena, "%s: %s, so only what comes before that was read", name, input->damage);
    }
    if (!refusal) {
        facts->output.lines = last.order;
        reader_finish(reader, name, last.in_file);
    }
    reader_destroy(reader);
    arena_release(&scratch);
    return refusal ? arena_printf(&facts->arena, "%s: %s", name, refusal) : NULL;
}

const char *log_read_path(struct facts *facts, const char *path, size_t run)
{
    if (text_equals(path, "-"))
        return log_read_descriptor(facts, STDIN_FILENO, "standard input", run);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return arena_printf(&facts->arena, "%s: %s", path, strerror(errno));
    const char *problem = log_read_descriptor(facts, descriptor, path, run);
    close(descriptor);
    return problem;
}
