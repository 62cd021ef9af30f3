/* Ranks whose calls differ at the same place in a communicator's sequence. */
#include <inttypes.h>

#include "analyzer/facts/stack_activity.h"
#include "analyzer/knowledge/nccl.h"
#include "analyzer/rules/collectives/blame.h"

enum {
    VARIANTS_SHOWN = 4
};

struct difference {
    const struct group *group;
    const struct member *member, *other;
    const struct collective_call *call, *other_call;
    bool open;      /* this or a later pair that differs has not ended */
    bool hash_only; /* the calls are equal, and what came before them is not */
    bool older;     /* the hashes differed already before this pair */
};

/* Without a reduction NCCL moves bytes, whatever their type. */
static int64_t amount_of(const struct collective_call *call)
{
    int64_t size = call->reduction ? 0 : collective_dtype_bytes(call->dtype), bytes;
    return size && call->count > 0 && !__builtin_mul_overflow(call->count, size, &bytes)
               ? bytes
               : call->count;
}

static bool texts_differ(const char *one, const char *other)
{
    return one && other && !text_equals(one, other);
}

static bool sizes_differ(const struct collective_call *one, const struct collective_call *other)
{
    if (one->count == UNKNOWN || other->count == UNKNOWN)
        return false;
    if (!one->dtype || !other->dtype)
        return one->count != other->count;
    return amount_of(one) != amount_of(other) ||
           (one->reduction && other->reduction && texts_differ(one->dtype, other->dtype));
}

static bool calls_differ(const struct collective_call *one, const struct collective_call *other)
{
    return one->operation != other->operation || sizes_differ(one, other) ||
           texts_differ(one->reduction, other->reduction) ||
           (one->peer != other->peer && one->peer != UNKNOWN && other->peer != UNKNOWN);
}

struct member_call {
    const struct member *member;
    const struct collective_call *call;
};

static void keep_earlier(struct difference *kept, struct difference found)
{
    bool open = kept->open || found.open;
    if (!kept->call || found.call->sequence < kept->call->sequence)
        *kept = found;
    kept->open = open;
}

struct search {
    struct difference calls, hashes, transfers;
    bool retyped; /* equal bytes of different types, which is enough to part the hashes */
};

static void compare(struct search *search, const struct member_call *first, struct member_call next)
{
    struct difference found = {next.member->group,
                               first->member,
                               next.member,
                               first->call,
                               next.call,
                               .open = call_is_open(first->member, first->call) ||
                                       call_is_open(next.member, next.call)};
    if (is_transfer(next.call)) {
        if (sizes_differ(first->call, next.call))
            keep_earlier(&search->transfers, found);
    } else if (calls_differ(first->call, next.call)) {
        keep_earlier(&search->calls, found);
    } else if (texts_differ(first->call->dtype, next.call->dtype)) {
        search->retyped = true;
    } else if (first->call->history && next.call->history &&
               first->call->history != next.call->history) {
        found.open = false;
        found.hash_only = true;
        keep_earlier(&search->hashes, found);
    }
}

/* A state that is not fresh still shows what its rank had called by then. */
static struct difference search_group(const struct group *group)
{
    struct arena scratch = {0};
    struct table seen = {0};
    struct search search = {0};
    LIST_EACH (each, &group->members) {
        const struct member *member = *each;
        LIST_EACH (call, &member->view->calls) {
            if (member->view->miscounted || group->ambiguous)
                break;
            if (call->operation == OPERATION_UNKNOWN)
                continue;
            struct operation_key key = key_of_call(member, call);
            struct table_entry *entry = table_entry(&scratch, &seen, &key, sizeof key);
            if (entry->value) {
                compare(&search, entry->value, (struct member_call){member, call});
                continue;
            }
            entry->value = arena_alloc(&scratch, sizeof(struct member_call));
            *(struct member_call *)entry->value = (struct member_call){member, call};
        }
    }
    arena_release(&scratch);
    if (search.retyped)
        search.hashes = (struct difference){0};
    search.calls.older = search.calls.call && search.hashes.call &&
                         search.hashes.call->sequence < search.calls.call->sequence;
    if (search.transfers.call && (!search.calls.call || search.transfers.open > search.calls.open))
        return search.transfers;
    return search.calls.call ? search.calls : search.hashes;
}

static bool explains_more(const struct difference *one, const struct difference *other)
{
    if (one->open != other->open)
        return one->open;
    if (one->hash_only != other->hash_only)
        return other->hash_only;
    return one->call->order != other->call->order
               ? one->call->order < other->call->order
               : one->group->example->id < other->group->example->id;
}

struct difference *find_difference(const struct ranked_job *job)
{
    struct difference *best = NULL;
    LIST_EACH (group, &job->groups) {
        struct difference found = search_group(*group);
        if (!found.call || (best && !explains_more(&found, best)))
            continue;
        best = best ?: arena_alloc(job->arena, sizeof *best);
        *best = found;
    }
    return best;
}

bool difference_is_open(const struct difference *difference)
{
    return difference && difference->open;
}

static const struct message *describe_arguments(struct arena *arena,
                                                const struct difference *difference,
                                                const struct collective_call *call)
{
    const struct collective_call *one = difference->call, *other = difference->other_call;
    const struct member *root = is_transfer(call) ? NULL : member_of(difference->group, call->peer);
    return SAY(arena, CALL_IN_FULL, collective_operation_name(call->operation), call->count,
               call->dtype, texts_differ(one->reduction, other->reduction) ? call->reduction : NULL,
               root && one->operation == other->operation ? root->rank->number : UNKNOWN);
}

/* The framework's function is named where it is not NCCL's, and users know it. */
static const struct message *describe_call(struct arena *arena, const struct difference *difference,
                                           const struct collective_call *call)
{
    const struct message *in_full = describe_arguments(arena, difference, call);
    const char *function = collective_function_in(&call->python);
    if (syncs_buffers(call))
        return SAY(arena, CALL_BY_FUNCTION, SAY(arena, DDP_BUFFERS), in_full);
    bool telling = function && *function != '_' && !is_transfer(call) &&
                   !text_starts_with(function, collective_operation_name(call->operation));
    return telling ? SAY(arena, CALL_BY_FUNCTION, function, in_full) : in_full;
}

static const struct message *
describe_party(struct arena *arena, const struct difference *difference, const struct party *party)
{
    const struct collective_call *call = party->example;
    return SAY(arena, CALLED, name_ranks(arena, &party->ranks),
               describe_call(arena, difference, call),
               name_call_position(arena, party->ranks.items[0], call));
}

static struct parties list_parties(struct arena *arena, const struct difference *difference)
{
    struct parties parties = {0};
    if (is_transfer(difference->call)) {
        join_party(arena, &parties, "one", difference->member->rank, difference->call);
        join_party(arena, &parties, "other", difference->other->rank, difference->other_call);
    }
    LIST_EACH (member, &difference->group->members) {
        const struct collective_call *call =
            is_transfer(difference->call) || (*member)->view->miscounted
                ? NULL
                : collective_numbered((*member)->view, difference->call->sequence);
        if (!call || call->operation == OPERATION_UNKNOWN ||
            (difference->hash_only && !call->history))
            continue;
        const char *key =
            difference->hash_only
                ? arena_printf(arena, "%" PRIx64, call->history)
                : arena_printf(arena, "%d %" PRId64 " %" PRId64 " %s %s", call->operation,
                               amount_of(call), call->peer, call->reduction ?: "",
                               call->reduction && call->dtype ? call->dtype : "");
        join_party(arena, &parties, key, (*member)->rank, call);
    }
    put_largest_first(&parties);
    return parties;
}

/* The ranks whose call is not known might all side with the second party. */
static bool has_majority(const struct difference *difference, const struct parties *parties)
{
    int64_t undecided = difference->group->size;
    LIST_EACH (party, &parties->list)
        undecided -= (int64_t)(*party)->ranks.count;
    int64_t lead =
        (int64_t)(parties->list.items[0]->ranks.count - parties->list.items[1]->ranks.count);
    return !is_transfer(difference->call) && difference->group->size != UNKNOWN && lead > 0 &&
           lead > undecided;
}

static struct rank_wait *wait_at(struct ranked_job *job, const struct difference *difference,
                                 const struct parties *parties, bool majority)
{
    struct rank_wait *wait = new_wait(job, difference->member, parties->list.items[0]->example);
    LIST_EACH (party, &parties->list)
        LIST_EACH (rank, &(*party)->ranks)
            add_rank(job->arena,
                     majority && party != parties->list.items ? &wait->missing : &wait->waiting,
                     *rank);
    order_ranks(&wait->waiting);
    order_ranks(&wait->missing);
    return wait;
}

/* PyTorch's barrier is an all-reduce, and differs from the user's own only in its size. */
static enum finding_id finding_for(const struct collective_call *one,
                                   const struct collective_call *other)
{
    if (is_transfer(one))
        return FINDING_UNMATCHED_TRANSFER;
    return one->operation != other->operation ||
                   texts_differ(collective_function_in(&one->python),
                                collective_function_in(&other->python))
               ? FINDING_DIFFERENT_CALL
               : FINDING_DIFFERENT_ARGUMENTS;
}

static struct blame *blame_calls(struct ranked_job *job, const struct difference *difference,
                                 const struct parties *parties, const struct rank_wait *wait)
{
    struct arena *arena = job->arena;
    const struct party *usual = parties->list.items[0], *odd = parties->list.items[1];
    bool majority = wait->missing.count;
    struct blame *blame =
        BLAME(job, wait, finding_for(usual->example, odd->example), WEIGHT_CERTAIN, ONE_BUT_OTHER,
              describe_party(arena, difference, majority ? odd : usual),
              describe_party(arena, difference, majority ? usual : odd));
    struct finding *finding = blame->finding;
    const struct message *numbered = SAY(arena, OPERATION_NUMBERED, SAY(arena, THE_COLLECTIVE),
                                         wait->sequence, difference->group->example->name);
    if (!is_transfer(difference->call))
        blame->place_in_sequence =
            SAY(arena, NUMBERED, wait->sequence, difference->group->example->name);
    if (is_transfer(difference->call))
        because(finding, SIZES_MUST_MATCH);
    else
        because(finding, SAME_PLACE_IN_SEQUENCE, numbered);
    for (size_t i = 0; i < parties->list.count && i < VARIANTS_SHOWN; i++) {
        const struct party *party = parties->list.items[i];
        const struct collective_call *call = party->example;
        add_variant(blame, &party->ranks, collective_operation_name(call->operation), call,
                    &call->python);
        add_message(arena, &blame->sides,
                    SAY(arena, SIDE, name_ranks(arena, &party->ranks),
                        describe_arguments(arena, difference, call)));
        if (i > 1)
            add_evidence(finding, describe_party(arena, difference, party));
    }
    if (difference->older) {
        because(finding, HISTORIES_DIFFER);
        finding->weight = WEIGHT_LIKELY;
    }
    blame->stack = majority ? &((const struct collective_call *)odd->example)->python : NULL;
    return blame;
}

struct blame *explain_difference(struct ranked_job *job, const struct difference *difference)
{
    if (!difference)
        return NULL;
    struct arena *arena = job->arena;
    struct parties parties = list_parties(arena, difference);
    if (parties.list.count < 2)
        return NULL;
    const struct party *usual = parties.list.items[0], *odd = parties.list.items[1];
    bool majority = has_majority(difference, &parties);
    const struct rank_wait *wait = wait_at(job, difference, &parties, majority);
    struct blame *blame = difference->hash_only
                              ? BLAME(job, wait, FINDING_DIVERGED, WEIGHT_LIKELY, DIVERGED_BEFORE,
                                      name_ranks(arena, &odd->ranks),
                                      name_ranks(arena, &usual->ranks), name_operation(job, wait))
                              : blame_calls(job, difference, &parties, wait);
    struct finding *finding = blame->finding;
    blame->culprits = majority ? odd->ranks : (rank_set){0};
    blame->names_rank = majority;
    blame->endless = difference->open;
    if (!majority)
        because(finding, NEITHER_IS_BLAMED);
    if (difference->hash_only)
        because(finding, HISTORIES_DIFFER);
    else
        explain_branches(blame, usual, odd, sizes_differ(usual->example, odd->example));
    if (difference->hash_only || difference->older)
        advise(finding, CHECK_EACH_CALL);
    if (difference->open)
        return blame;
    /* Calls that differ can end, with wrong data, and the job can stop later for another reason. */
    if (!difference->hash_only)
        because(finding, WENT_ON_AFTER_DIFFERENCE);
    finding->weight = job->waits.count ? WEIGHT_LIKELY : WEIGHT_POSSIBLE;
    return blame;
}
