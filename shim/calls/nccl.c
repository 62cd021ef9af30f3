#include "shim/calls/nccl.h"

#include "shim/calls/failure.h"
#include "shim/capture/context.h"
#include "shim/capture/survey.h"
#include "shim/record/tallies.h"

/* These keep the ids of communicators that were made in different ways apart. */
enum origin {
    BY_ID = 1,
    BY_INIT_ALL,
    BY_SPLIT,
    BY_SHRINK,
    BY_GROWTH,
};

/* After "in progress" the job polls until NCCL is done, but it may not on this thread. */
static void finish_earlier_batch(void)
{
    if (unlikely(self.nccl.order && !self.nccl.group_depth))
        nccl_finish_batch(0, coarse_ns());
}

static const char *name_in(const struct nccl_config *config)
{
    bool has_name = config && config->magic == NCCL_API_MAGIC && config->size >= sizeof *config;
    return has_name ? config->name : NULL;
}

static uint32_t add(const struct invocation *call, struct new_communicator described,
                    const struct nccl_config *config)
{
    WITH_STACK(communicators_share);
    described.order = collectives_order();
    described.python = call->slot->python;
    described.name = name_in(config);
    self.nccl.makes_communicators = true;
    return (uint32_t)WITH_STACK(communicator_add, &described);
}

/* The id holds an address and the number that a peer must show to connect, so it is never kept. */
static uint64_t origin_of(const struct nccl_id *id)
{
    return hash_bytes(BY_ID, id, sizeof *id);
}

uint32_t nccl_init(struct invocation call, const struct nccl_id *id, int rank, int size,
                   const struct nccl_config *config)
{
    if (!call.outermost || !id)
        return 0;
    finish_earlier_batch();
    return add(&call,
               (struct new_communicator){
                   .origin = origin_of(id), .rank = rank, .size = size, .device = self.device},
               config);
}

uint64_t nccl_init_all(struct invocation call, int size, const int *devices)
{
    if (!call.outermost || size < 1 || size > LIVE_COMMUNICATORS)
        return 0;
    finish_earlier_batch();
    /* No other process has a part in these. */
    uint64_t origin =
        hash_mix(hash_mix(BY_INIT_ALL, (uint64_t)self.tid), clock_ns(CLOCK_REALTIME)) | 1;
    for (int rank = 0; rank < size; rank++)
        add(&call,
            (struct new_communicator){.origin = origin,
                                      .rank = rank,
                                      .size = size,
                                      .device = devices ? devices[rank] : rank},
            NULL);
    return origin;
}

static struct live_communicator *parent_of(const struct invocation *call, const void *handle)
{
    if (!call->outermost)
        return NULL;
    finish_earlier_batch();
    return communicator_of(handle);
}

uint32_t nccl_split(struct invocation call, const void *handle, int colour, int key,
                    const struct nccl_config *config)
{
    struct live_communicator *parent = parent_of(&call, handle);
    if (!parent)
        return 0;
    struct new_communicator child = {.origin = hash_mix(hash_mix(BY_SPLIT, parent->id), colour),
                                     .parent = parent,
                                     .is_split = true,
                                     .key = key,
                                     .rank = UNKNOWN,
                                     .size = UNKNOWN,
                                     .device = parent->device};
    if (colour == NCCL_SPLIT_NOCOLOR) { /* it gets an id that no other rank has */
        child.origin =
            hash_mix(hash_mix(child.origin, self.tid), live->started_ns + LOAD(parent->rank));
        child.stands_aside = true;
        child.rank = 0;
        child.size = 1;
    }
    return add(&call, child, child.stands_aside ? NULL : config);
}

static void stop(struct live_communicator *communicator)
{
    WITH_STACK(collectives_settle, communicator);
    STORE(communicator->state, COMMUNICATOR_ABORTED);
}

uint32_t nccl_shrink(struct invocation call, const void *handle, struct exclusions excluded,
                     const struct nccl_config *config, int flags)
{
    struct live_communicator *parent = parent_of(&call, handle);
    if (!parent || !excluded.ranks || excluded.count < 1)
        return 0;
    if (flags & NCCL_SHRINK_ABORT)
        stop(parent);
    int old_rank = LOAD(parent->rank), rank = old_rank, size = LOAD(parent->size);
    uint64_t which = 0; /* a sum, since each rank may list them in its own order */
    for (int i = 0; i < excluded.count; i++) {
        which += hash_mix(1, excluded.ranks[i]);
        rank -= excluded.ranks[i] >= 0 && excluded.ranks[i] < old_rank;
    }
    return add(&call,
               (struct new_communicator){.origin = hash_mix(hash_mix(BY_SHRINK, parent->id), which),
                                         .parent = parent,
                                         .rank = rank,
                                         .size = size == UNKNOWN ? UNKNOWN : size - excluded.count,
                                         .device = parent->device},
               config);
}

/* New ranks have only the id, and old ones may have only the parent. The root has both. */
uint32_t nccl_grow(struct invocation call, const void *handle, const struct nccl_id *id, int rank,
                   int size, const struct nccl_config *config)
{
    struct live_communicator *parent = parent_of(&call, handle);
    if (!call.outermost || (!parent && (handle || !id)))
        return 0;
    uint64_t by_parent = parent ? hash_mix(hash_mix(BY_GROWTH, parent->id), size) : 0;
    return add(&call,
               (struct new_communicator){.origin = id ? origin_of(id) : by_parent,
                                         .alias = id ? by_parent : 0,
                                         .parent = parent,
                                         .grown = true,
                                         .rank = parent ? LOAD(parent->rank) : rank,
                                         .size = size,
                                         .device = parent ? parent->device : self.device},
               config);
}

static bool goes_ahead(int status)
{
    return status == 0 || status == ncclInProgress;
}

static void note_made(int status, uint32_t serial, void *const *handle, bool may_be_later)
{
    struct live_communicator *made = communicator_with_serial(serial);
    if (made && handle && goes_ahead(status) && !handle_of(made)->stands_aside) {
        bool later = may_be_later && (status || self.nccl.group_depth ||
                                      !__atomic_load_n(handle, __ATOMIC_RELAXED));
        communicator_set_handle(made, handle, later);
        if (later) /* a non-blocking split returns success at once */
            status = ncclInProgress;
    }
    if (!self.nccl.group_depth)
        nccl_finish_batch(status, 0);
}

void nccl_made(struct invocation call, int status, uint32_t serial, void *const *handle)
{
    if (call.outermost)
        note_made(status, serial, handle, false);
}

void nccl_made_child(struct invocation call, int status, uint32_t serial, void *const *handle)
{
    if (call.outermost)
        note_made(status, serial, handle, true);
}

void nccl_made_all(struct invocation call, int status, uint64_t origin, void *const *handles)
{
    for (size_t i = 0; origin && handles && goes_ahead(status) && i < LIVE_COMMUNICATORS; i++) {
        struct live_communicator *made = &live->collectives.communicators[i];
        if (ACQUIRE(made->serial) && made->order == self.nccl.order)
            communicator_set_handle(made, &handles[LOAD(made->rank)], false);
    }
    nccl_made(call, status, 0, NULL);
}

struct live_communicator *nccl_close(struct invocation call, const void *handle)
{
    struct live_communicator *communicator = call.outermost ? communicator_of(handle) : NULL;
    if (communicator && !LOAD(communicator->closing_python))
        STORE(communicator->closing_python, call.slot->python);
    return communicator;
}

void nccl_end(struct invocation call, const void *handle, enum communicator_state state)
{
    struct live_communicator *communicator = nccl_close(call, handle);
    if (!communicator)
        return;
    if (state == COMMUNICATOR_ABORTED)
        stop(communicator);
    else if (LOAD(communicator->state) != COMMUNICATOR_ABORTED)
        STORE(communicator->state, state);
    communicator_forget_handle(communicator);
}

void nccl_revoke(struct invocation call, const void *handle)
{
    struct live_communicator *communicator = call.outermost ? communicator_of(handle) : NULL;
    if (communicator)
        stop(communicator);
}

static void note_ready(struct live_communicator *communicator)
{
    if (unlikely(LOAD(handle_of(communicator)->makes_children)))
        WITH_STACK(communicator_finish_children, communicator);
    uint32_t creating = COMMUNICATOR_CREATING;
    if (unlikely(LOAD(communicator->state) == creating) &&
        atomic_compare_exchange_strong(&communicator->state, &creating, COMMUNICATOR_READY))
        WITH_STACK(progress_resume);
}

/* The error stays until the communicator is aborted, so every later poll gives it again. */
void nccl_note_async_status(struct invocation call, const void *handle, int status)
{
    static _Atomic int reported_for_unknown;
    if (status == ncclInProgress)
        return;
    struct live_communicator *communicator = communicator_of(handle);
    if (status == 0) {
        if (communicator)
            note_ready(communicator);
        if (communicator && self.nccl.last_handle == handle)
            finish_earlier_batch();
        return;
    }
    _Atomic int *reported =
        communicator ? &handle_of(communicator)->reported_error : &reported_for_unknown;
    if (LOAD(*reported) != status && atomic_exchange(reported, status) != status)
        call_failed(call, status, (const struct argument[]){{0}});
}

void nccl_finish_batch(int status, uint64_t now_ns)
{
    uint64_t order = self.nccl.order;
    if (!order)
        return;
    if (unlikely(self.nccl.makes_communicators)) {
        self.nccl.makes_communicators = false;
        WITH_STACK(communicators_finish, order, status);
        if (status == 0)
            WITH_STACK(progress_resume);
    }
    if (likely(status == 0)) {
        if (!collectives_enqueued(now_ns, false))
            return;
        INCREMENT(self.slot->launches);
        if (unlikely(LOAD(progress_owed) & device_bit(self.device)))
            WITH_STACK(progress_record, false);
    } else if (nccl_refused(status)) {
        collectives_take_back_batch();
        if (LOAD(collectives_were_captured))
            WITH_STACK(captured_collectives_take_back, order);
    } else if (status != ncclInProgress) {
        self.nccl.order = 0;
    }
}

/* False if the stream is in no capture, so that the call runs now. */
static COLD bool capture_call(struct collective_request *request, uint32_t stream)
{
    if (!capture_takes_kernel(stream, collective_call_text(request->operation), request->python,
                              0)) {
        struct live_communicator *communicator = communicator_with_serial(request->communicator);
        if (communicator && thread_is_capturing()) /* the stream may have joined unseen */
            STORE(communicator->miscounted, true);
        return false;
    }
    request->flags |= COLLECTIVE_REPLAYED;
    WITH_STACK(captured_collectives_add, capture_of(stream), request, collectives_order());
    return true;
}

uint64_t nccl_add_call(struct collective_request *request, const void *handle, uint32_t stream)
{
    finish_earlier_batch();
    struct live_communicator *communicator = communicator_of(handle);
    if (unlikely(!communicator)) {
        if (handle) /* it is still work */
            INCREMENT(self.slot->launches);
        return 0;
    }
    if (!self.nccl.group_depth)
        note_ready(communicator);
    self.nccl.last_handle = handle;
    request->communicator = LOAD(communicator->serial);
    /* A thread that drives several GPUs need not select each before its call. */
    stream = (uint32_t)communicator->device << LIVE_DEVICE_SHIFT |
             (stream & ((1u << LIVE_DEVICE_SHIFT) - 1));
    if (unlikely(LOAD(captures_open)) && capture_call(request, stream))
        return 0;
    return collectives_add(request, stream);
}
