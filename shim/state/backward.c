#include "shim/state/backward.h"

#include <sys/prctl.h>

#include "shim/base/guest.h"

alignas(64) _Atomic uint64_t backward_callers;
static _Atomic bool workers_have_names;

static uint64_t own_share(void)
{
    return self.backward_role == BACKWARD_CALLER ? UINT64_C(1) << 32 | self.backward.position : 0;
}

void backward_enter(live_position position, uintptr_t code)
{
    uint64_t before = own_share();
    self.backward_role = BACKWARD_CALLER;
    self.backward.position = position;
    self.backward.code = code;
    if (own_share() != before)
        atomic_fetch_add(&backward_callers, own_share() - before);
}

void backward_leave(void)
{
    if (self.backward_role != BACKWARD_CALLER)
        return;
    atomic_fetch_sub(&backward_callers, own_share());
    self.backward_role = BACKWARD_NONE;
}

void backward_examine_thread(void)
{
    GUEST_SCOPE;
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    if (starts_with(name, "pt_autograd")) {
        self.backward_role = BACKWARD_WORKER;
        STORE(workers_have_names, true);
    }
}

void backward_note_frameless_thread(void)
{
    if (!self.backward_role && LOAD(backward_callers) && !LOAD(workers_have_names))
        self.backward_role = BACKWARD_WORKER;
}

void backward_reset(void)
{
    STORE(backward_callers, 0);
    self.backward_role = BACKWARD_NONE;
}
