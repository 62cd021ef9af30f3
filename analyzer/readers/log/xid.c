#include "analyzer/readers/log/xid.h"

#include <string.h>

#include "analyzer/readers/log/fields.h"

enum {
    XID_OFF_THE_BUS = 79,
    LONGEST_TEXT = 240,
    MOST_OF_ONE_NUMBER = 8,
};

/* The format is that of kernel_rc.c in NVIDIA/open-gpu-kernel-modules. */
static struct pattern numbered =
    PATTERN("(?:NVRM: .{0,40}?Xid \\(|Xid \\(PCI:)[^)]{0,60}+\\): (\\d++)(?:.*?pid=(\\d+))?");
static struct pattern off_the_bus = PATTERN("(?s)NVRM: (*COMMIT).*?fallen off the bus");
/* "0000:3b:00" from "(PCI:0000:3b:00)" or "GPU 0000:3b:00.0:". */
static struct pattern bus_id = PATTERN("(?<![[:xdigit:]])[[:xdigit:]]{4,}+(?::[[:xdigit:]]{2}){2}");

bool log_parse_xid(struct arena *arena, const char *line, struct xid *xid)
{
    struct match match;
    bool has_number = pattern_find(&numbered, line, &match);
    if (!has_number && !pattern_find(&off_the_bus, line, &match))
        return false;
    const char *message = match.group[0].start;
    size_t length = strcspn(message, "\r\n");
    *xid = (struct xid){
        .number = has_number ? number_at(match.group[1].start) : XID_OFF_THE_BUS,
        .pid = number_at(match.group[2].start),
        .time = UNKNOWN,
        .text = arena_strndup(arena, message, length < LONGEST_TEXT ? length : LONGEST_TEXT)};
    if (pattern_find(&bus_id, xid->text, &match))
        xid->pci_bus_id = copy_span(arena, match.group[0]);
    return true;
}

void add_xid_keywords(struct matcher *matcher)
{
    matcher_add_all(matcher, KEYWORD_KERNEL_LOG, WORDS("NVRM:", "Xid (PCI"));
}

static void keep_xid(struct facts *facts, struct line *line, const struct xid *xid)
{
    struct host *host = facts_host(facts, NULL);
    host->kernel_log_read = true;
    size_t of_number = 0;
    LIST_EACH (other, &host->xids) {
        of_number += other->number == xid->number;
        if (other->number == xid->number && text_equals(other->pci_bus_id, xid->pci_bus_id))
            return;
    }
    if (host->xids.count >= MOST_OF_A_KIND)
        line->limit_passed = "it has more than 256 distinct Xids";
    else if (of_number < MOST_OF_ONE_NUMBER)
        log_parse_xid(&facts->arena, line->text, LIST_PUSH(&facts->arena, &host->xids));
}

bool read_xid(struct facts *facts, struct line *line)
{
    struct arena trial = {0}; /* so that repeats take no memory */
    struct xid xid;
    bool parsed = log_parse_xid(&trial, line->text, &xid);
    if (parsed)
        keep_xid(facts, line, &xid);
    line->unrepeatable |= parsed;
    arena_release(&trial);
    return parsed;
}

void copy_xids(struct facts *facts, const struct host *from)
{
    struct host *host = facts_host(facts, NULL);
    host->kernel_log_read |= from->kernel_log_read;
    LIST_EACH (xid, &from->xids) {
        struct xid *copy = LIST_PUSH(&facts->arena, &host->xids);
        *copy = *xid;
        copy->text = arena_strdup(&facts->arena, xid->text);
        copy->pci_bus_id = arena_strdup(&facts->arena, xid->pci_bus_id);
    }
}
