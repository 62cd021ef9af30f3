#include "shim/state/memory_steps.h"

#include "shim/capture/python.h"
#include "shim/state/memory_moments.h"

enum {
    SITES = 1 << SITE_BITS,
    /* One operation may allocate the same size a few times, with no loop in the job. */
    REPEATS_OF_A_LOOP = 8,
    /* Before a loop with no model in it counts, in a job that has a model. */
    VISITS_OF_A_SIDE_LOOP = 32,
};

/* Guarded by the session's lock. Sites are numbered in order, so that few pages are touched. */
static uint64_t site_slots[2 * SITES];
static uint16_t site_count;

/* A pass is a backward one; but in a job with a model, a plain site counts the model's calls. */
struct site {
    uint32_t epoch;        /* of the last step that came here */
    uint32_t pass, visits; /* since that pass */
    uint32_t usual;        /* visits between the passes before */
};
static struct site sites[LIVE_TABLES][SITES];

static struct loop {
    alignas(64) uint32_t backward_passes;
    uint32_t model_calls;
    bool has_model, backward_in_step, backward_is_new;
} loops[LIVE_TABLES];

/* The thread's stay in a site, for each source. Other threads' allocations do not interrupt it. */
static __thread struct visit {
    uint32_t first_spot;
    uint16_t devices; /* that have been told of it */
    uint16_t site, repeats;
    bool moved_on; /* from the first spot */
    uintptr_t first_module;
    int64_t first_bytes;
} visits[2];

uint16_t site_for(uint64_t key)
{
    size_t at = key % COUNT_OF(site_slots);
    while (site_slots[at] && (site_slots[at] ^ key) >> SITE_BITS)
        at = (at + 1) % COUNT_OF(site_slots);
    if (!site_slots[at] && site_count < SITES - 1)
        site_slots[at] = key >> SITE_BITS << SITE_BITS | ++site_count;
    return site_slots[at] % SITES;
}

/* What was counted so far were the loops of setting up, or loops within the first real step. */
static COLD void start_again(unsigned table, uint32_t first_step_at_most)
{
    struct live_lines *all = &live->memory;
    for (uint16_t line = all->tables[table].first_line; line; line = all->lines[line].next)
        if (all->lines[line].first_step > first_step_at_most)
            all->lines[line].first_step = first_step_at_most;
    all->tables[table].steps = 0;
    moments_forget(table);
}

static void end_step(unsigned table, int64_t steps)
{
    struct live_table *whole = &live->memory.tables[table];
    whole->steps += steps;
    whole->epoch++;
    whole->peak_before = whole->peak;
    whole->largest_request_before = table_states[table].largest_request;
    loops[table].backward_in_step = false;
    moments_consider(table);
}

/*
 * A site that is visited several times for each backward pass is in an inner loop, as over a
 * model's outputs. It ends a step only after that pass, unless the passes stop coming.
 */
static bool ends_main_step(const struct loop *loop, struct site *site)
{
    if (site->pass != loop->backward_passes) {
        site->usual = site->pass + 1 == loop->backward_passes ? site->visits : 0;
        site->pass = loop->backward_passes;
        site->visits = 0;
    }
    return ++site->visits > 2 * (uint64_t)site->usual || loop->backward_in_step;
}

/*
 * Such as one that gathers results after training. Loops over parameters look the same in the first
 * step, when they make the optimizer's state, and in later ones they are no longer than before.
 */
static bool ends_side_step(unsigned table, struct site *site, const struct live_line *line)
{
    const struct loop *loop = &loops[table];
    if (site->pass != loop->model_calls) {
        site->usual = site->visits > site->usual ? site->visits : site->usual;
        site->pass = loop->model_calls;
        site->visits = 0;
    }
    return ++site->visits > 2 * (uint64_t)site->usual + VISITS_OF_A_SIDE_LOOP &&
           line->tensors >= site->visits / 2 &&
           (!loop->backward_passes || live->memory.tables[table].steps);
}

static void enter_site(unsigned table, struct memory_place place, int64_t steps)
{
    struct loop *loop = &loops[table];
    struct site *site = &sites[table][place.site];
    if (place.kind == SITE_MODEL) {
        if (unlikely(!loop->has_model) && !loop->backward_passes)
            start_again(table, 0);
        loop->has_model = true;
        loop->model_calls++;
    }
    bool leads = place.kind == SITE_MODEL || !loop->has_model;
    loop->backward_is_new |= leads;
    bool may_end = leads ? ends_main_step(loop, site)
                         : ends_side_step(table, site, &live->memory.lines[place.line]);
    if (may_end && site->epoch == live->memory.tables[table].epoch)
        end_step(table, leads ? steps : 1);
    site->epoch = live->memory.tables[table].epoch;
}

static void note_backward(unsigned table)
{
    struct loop *loop = &loops[table];
    if (!loop->backward_is_new)
        return;
    loop->backward_is_new = false;
    loop->backward_in_step = true;
    if (!loop->backward_passes++)
        start_again(table, 1);
    live->memory.tables[table].backward_step = live->memory.tables[table].steps + 1;
}

/* The `self` of the innermost forward(), which tells layers that share their code apart. */
static uintptr_t module_of(struct memory_place place)
{
    return place.module_depth ? cpython_first_variable(LOAD(interpreter.layout),
                                                       python_thread_state(), place.module_depth)
                              : 0;
}

/*
 * A loop with one call in its body never leaves that site. It shows by the site's first allocation
 * coming again. Gives the times that it has come round since the last answer.
 */
static int64_t rounds_within(struct visit *visit, struct memory_place place, int64_t bytes)
{
    if (place.spot != visit->first_spot || module_of(place) != visit->first_module) {
        visit->moved_on = true;
        return 0;
    }
    if (visit->moved_on) {
        visit->moved_on = false;
        return 1;
    }
    if (bytes != visit->first_bytes || place.in_sequence)
        return 0;
    if (visit->repeats == REPEATS_OF_A_LOOP)
        return 1;
    return ++visit->repeats == REPEATS_OF_A_LOOP ? REPEATS_OF_A_LOOP : 0;
}

static void follow_thread(unsigned table, struct memory_place place, int64_t bytes)
{
    struct visit *visit = &visits[table % 2];
    uint16_t device = (uint16_t)(1u << table / 2);
    int64_t rounds = 0;
    if (place.site != visit->site)
        *visit = (struct visit){.site = place.site,
                                .first_spot = place.spot,
                                .first_module = module_of(place),
                                .first_bytes = bytes};
    else if (place.site && (rounds = rounds_within(visit, place, bytes)))
        visit->devices = 0;
    if (place.site && !(visit->devices & device)) {
        visit->devices |= device;
        enter_site(table, place, rounds ? rounds : 1);
    }
}

OFTEN_RUN void steps_note(unsigned table, struct memory_place place, int64_t bytes)
{
    if (place.kind == SITE_BACKWARD)
        note_backward(table);
    /* A model that has become a CUDA graph allocates nothing, so what follows it stands for it. */
    if (unlikely(self.replayed_graph) && place.kind == SITE_PLAIN)
        place.kind = SITE_MODEL;
    self.replayed_graph = false;
    follow_thread(table, place, bytes);
    struct live_line *line = &live->memory.lines[place.line];
    if (unlikely(!line->epoch)) {
        int64_t steps = live->memory.tables[table].steps;
        bool in_loop = steps || loops[table].has_model || loops[table].backward_passes;
        line->first_step = in_loop ? (uint32_t)steps + 1 : 0;
    }
}

void steps_reset(void)
{
    for (size_t table = 0; table < LIVE_TABLES; table++)
        memset(sites[table], 0, (site_count + 1) * sizeof **sites);
    memset(site_slots, 0, sizeof site_slots);
    site_count = 0;
    memset(loops, 0, sizeof loops);
    memset(visits, 0, sizeof visits);
    moments_reset();
}
