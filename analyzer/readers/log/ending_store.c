#include "analyzer/readers/log/ending_store.h"

#include <string.h>

#include "analyzer/facts/stack_activity.h"
#include "analyzer/knowledge/activities.h"
#include "analyzer/readers/log/fields.h"

enum {
    /* For each kind that every rank of a large job may have. */
    MOST_COMMON = 1 << 14,
    /* Room beyond that for the rest, so that victims never crowd out the rank that began it. */
    MOST_RARE = 1024,
    MOST_STACKS = 1024,
};

struct kept_ending *find_ending(const struct ending_store *store, struct ending_key key)
{
    return table_find(&store->by_key, &key, sizeof key);
}

static bool has_room_for(const struct ending_store *store, struct ending_key key)
{
    bool common = key.kind == LOGGED_PEER_LOST || key.kind == LOGGED_STOP ||
                  key.kind == LOGGED_STATUS || key.kind == LOGGED_ABORT_MESSAGE;
    return store->list.count < (common ? MOST_COMMON : MOST_COMMON + MOST_RARE);
}

struct kept_ending *keep_ending(struct ending_store *store, struct ending_key key,
                                struct line *line, const char *quote)
{
    struct kept_ending *kept = find_ending(store, key);
    if (!kept && !has_room_for(store, key))
        return NULL;
    if (!kept) {
        kept = *LIST_PUSH(store->arena, &store->list) = arena_alloc(store->arena, sizeof *kept);
        table_entry(store->arena, &store->by_key, &key, sizeof key)->value = kept;
    }
    kept->ending = (struct logged_ending){.kind = (enum logged_ending_kind)key.kind,
                                          .line = line->number,
                                          .rank = key.rank,
                                          .local_rank = UNKNOWN,
                                          .pid = key.pid,
                                          .signal = UNKNOWN,
                                          .status = UNKNOWN};
    kept->progress = store->progress_at_latest = store->progress;
    copy_text(kept->quote, sizeof kept->quote, (struct span){quote, line->end});
    if (kept->rows)
        kept->rows[0] = '\0';
    if (kept->earlier_quote)
        kept->earlier_quote[0] = '\0';
    line->unrepeatable = true;
    return kept;
}

void keep_ending_stack(struct ending_store *store, struct kept_ending *kept, const char *rows,
                       size_t length)
{
    size_t most = kept->ending.kind == LOGGED_PEER_LOST ? MOST_STACKS / 2 : MOST_STACKS;
    if (!kept->rows && length && store->stacks < most) {
        kept->rows = arena_alloc(store->arena, STACK_BYTES);
        store->stacks++;
    }
    if (kept->rows)
        copy_text(kept->rows, STACK_BYTES, (struct span){rows, rows + length});
}

/*
 * A worker that dies as it hands over a batch can break the connection before PyTorch notices.
 * EOFError and FileNotFoundError also come of a living worker, short of files or of its socket.
 */
static bool lost_worker_in_handover(const struct logged_ending *ending, unsigned activities)
{
    return ending->in_loader && !ending->in_worker && activities & ACTIVITY_TAKING_MEMORY &&
           (text_starts_with(ending->quote, "ConnectionResetError") ||
            text_starts_with(ending->quote, "ConnectionRefusedError"));
}

void add_ending_facts(const struct ending_store *store, struct facts *facts, const char *source,
                      struct progress progress)
{
    struct arena *arena = &facts->arena;
    source = arena_strdup(arena, source);
    LIST_EACH (each, &store->list) {
        const struct kept_ending *kept = *each;
        struct logged_ending *ending = LIST_PUSH(arena, &facts->output.endings);
        *ending = kept->ending;
        ending->source = source;
        ending->quote = quote_of(arena, span_of(kept->quote));
        if (kept->earlier_quote && *kept->earlier_quote)
            ending->earlier_quote = quote_of(arena, span_of(kept->earlier_quote));
        ending->python = stack_frames(arena, kept->rows);
        ending->went_on = went_on_since(kept->progress, progress);
        ending->went_far = went_far_since(kept->progress, progress);
        unsigned activities = stack_activities(&ending->python);
        ending->in_worker |= (activities & ACTIVITY_LOADER_WORKER) != 0;
        ending->in_loader = activities & ACTIVITY_NEXT_BATCH;
        if (ending->kind == LOGGED_ABORT_MESSAGE)
            ending->error = host_error_of(ending->quote);
        if (lost_worker_in_handover(ending, activities))
            ending->error = HOST_ERROR_WORKER_DIED;
        /* Collectives have more ways to say that a peer has gone than any table holds. */
        if (ending->error == HOST_ERROR_OTHER && activities & ACTIVITY_COLLECTIVE &&
            text_starts_with(ending->quote, "RuntimeError"))
            ending->error = HOST_ERROR_SECONDHAND;
    }
}
