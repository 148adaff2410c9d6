#include "sim/emulator/kernel/fiber.h"

#include "common/base/atomic.h"
#include "sim/emulator/process.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <ucontext.h>

#define STACK_BYTES (64 << 10)

struct fiber {
    TAILQ_ENTRY(fiber) link;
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
    TAILQ_HEAD(, fiber) fibers;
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
    TAILQ_INSERT_TAIL(&scheduler->fibers, fiber, link);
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

static bool can_any_move(const void *argument)
{
    const struct scheduler *owner = argument;

    for (const struct fiber *fiber = TAILQ_FIRST(&owner->fibers); fiber;
         fiber = TAILQ_NEXT(fiber, link)) {
        if (can_move(owner, fiber))
            return true;
    }
    return false;
}

static void give_each_a_turn(struct scheduler *own)
{
    for (struct fiber *fiber = TAILQ_FIRST(&own->fibers), *next; fiber; fiber = next) {
        if (can_move(own, fiber)) {
            own->current = fiber;
            swapcontext(&own->context, &fiber->context);
            idle_note_progress();
        }
        next = TAILQ_NEXT(fiber, link);
        if (fiber->has_returned) {
            if (fiber->parent)
                fiber->parent->children--;
            TAILQ_REMOVE(&own->fibers, fiber, link);
            free(fiber);
        }
    }
}

void fibers_run(void (*run)(void *), void *argument, const uint32_t *abort_flag)
{
    struct scheduler own = {.fibers = TAILQ_HEAD_INITIALIZER(own.fibers), .abort_flag = abort_flag};

    scheduler = &own;
    fiber_spawn(run, argument);
    while (!TAILQ_EMPTY(&own.fibers)) {
        if (can_any_move(&own))
            give_each_a_turn(&own);
        else
            idle_sleep(can_any_move, &own);
    }
    scheduler = NULL;
}
