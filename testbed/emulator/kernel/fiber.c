#include "testbed/emulator/kernel/fiber.h"

#include "common/base/atomic.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <ucontext.h>

#define STACK_BYTES (64 << 10)

struct fiber {
    STAILQ_ENTRY(fiber) link;
    struct fiber *parent;
    int children;
    void (*run)(void *);
    void *argument;

    /* Kept here, so that a fiber that cannot move costs no switch. */
    idle_condition *is_ready;
    const void *ready_argument;
    bool is_joining;
    bool has_returned;

    ucontext_t context;
    char stack[STACK_BYTES];
};

struct scheduler {
    STAILQ_HEAD(, fiber) fibers;
    struct fiber *current;
    ucontext_t context;
    const uint32_t *abort_flag;
};

static _Thread_local struct scheduler *scheduler;

static void enter(void)
{
    struct fiber *fiber = scheduler->current;

    fiber->run(fiber->argument);
    fiber->has_returned = true;
}

void fiber_spawn(void (*run)(void *), void *argument)
{
    struct fiber *fiber = allocate(sizeof *fiber);

    fiber->parent = scheduler->current;
    fiber->children = 0;
    fiber->run = run;
    fiber->argument = argument;
    fiber->is_ready = NULL;
    fiber->is_joining = fiber->has_returned = false;
    if (fiber->parent)
        fiber->parent->children++;
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->context.uc_link = &scheduler->context;
    makecontext(&fiber->context, enter, 0);
    STAILQ_INSERT_TAIL(&scheduler->fibers, fiber, link);
}

void fiber_join(void)
{
    struct fiber *fiber = scheduler->current;

    fiber->is_joining = true;
    swapcontext(&fiber->context, &scheduler->context);
    fiber->is_joining = false;
}

bool fiber_is_aborted(void)
{
    return load_acquire(scheduler->abort_flag);
}

bool fiber_wait(idle_condition *is_ready, const void *argument)
{
    struct fiber *fiber = scheduler->current;

    fiber->is_ready = is_ready;
    fiber->ready_argument = argument;
    swapcontext(&fiber->context, &scheduler->context);
    return !fiber_is_aborted();
}

static bool can_move(const struct scheduler *owner, const struct fiber *fiber)
{
    if (fiber->is_joining)
        return fiber->children == 0;
    return !fiber->is_ready || load_acquire(owner->abort_flag) ||
           fiber->is_ready(fiber->ready_argument);
}

static struct fiber *first_ready(const struct scheduler *owner)
{
    struct fiber *fiber = STAILQ_FIRST(&owner->fibers);

    while (fiber && !can_move(owner, fiber))
        fiber = STAILQ_NEXT(fiber, link);
    return fiber;
}

static bool can_any_move(const void *owner)
{
    return first_ready(owner);
}

/* It goes to the back of the queue, unless it returns. */
static void give_a_turn(struct scheduler *own, struct fiber *fiber)
{
    STAILQ_REMOVE(&own->fibers, fiber, fiber, link);
    own->current = fiber;
    swapcontext(&own->context, &fiber->context);
    idle_note_progress();
    if (!fiber->has_returned) {
        STAILQ_INSERT_TAIL(&own->fibers, fiber, link);
        return;
    }
    if (fiber->parent)
        fiber->parent->children--;
    free(fiber);
}

void fibers_run(void (*run)(void *), void *argument, const uint32_t *abort_flag)
{
    struct scheduler own = {.fibers = STAILQ_HEAD_INITIALIZER(own.fibers),
                            .abort_flag = abort_flag};

    scheduler = &own;
    fiber_spawn(run, argument);
    while (!STAILQ_EMPTY(&own.fibers)) {
        struct fiber *fiber = first_ready(&own);

        if (fiber)
            give_a_turn(&own, fiber);
        else
            idle_sleep(can_any_move, &own);
    }
    scheduler = NULL;
}
