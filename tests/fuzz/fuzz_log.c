/* A log through the reader, the rules and the views. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/readers/classify.h"
#include "analyzer/readers/log/log.h"
#include "analyzer/views/verdict_json.h"
#include "analyzer/views/verdict_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_printable(struct facts *facts, const struct verdict *verdict)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    print_verdict(out, facts, verdict, &(struct text_options){.verbose = true});
    fclose(out);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\n')
            abort();
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("log", 0);
    if (file < 0 || pwrite(file, data, size, 0) != (ssize_t)size)
        abort();
    struct facts facts = {0};
    if (!log_read_descriptor(&facts, file, "log", LAST_RUN + size % 2)) {
        facts_classify(&facts);
        const struct verdict *verdict = judge(&facts.arena, &facts);
        require_printable(&facts, verdict);
        json_decref(verdict_json(&facts, verdict));
    }
    arena_release(&facts.arena);
    close(file);
    return 0;
}
