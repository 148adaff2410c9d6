#include "engine/orders.h"

/* A speed that differs from its order by less is rounding error, and not worth a message. */
#define SAME_SPEED 1e-10

static bool same_speed(double a, double b)
{
    return a == b || fabs(a - b) < SAME_SPEED;
}

static bool has_new_speeds(const struct engine_communicator *communicator)
{
    const struct order *order = &communicator->order;

    return !same_speed(communicator->view.standing_speed, order->standing_speed) ||
           (communicator->progress.phase != PHASE_IDLE &&
            !same_speed(communicator->view.speed, order->speed));
}

void orders_note_speeds(struct engine *engine, struct engine_communicator *communicator)
{
    if (communicator->is_changed || !has_new_speeds(communicator))
        return;
    communicator->is_changed = true;
    engine->changed[engine->changed_count++] = communicator;
}

void orders_forget(struct engine *engine, const struct engine_communicator *communicator)
{
    for (size_t i = engine->changed_count; communicator->is_changed && i-- > 0;) {
        if (engine->changed[i] == communicator) {
            engine->changed[i] = engine->changed[--engine->changed_count];
            break;
        }
    }
}

size_t orders_collect(struct engine *engine)
{
    size_t count = 0;

    for (size_t i = 0; i < engine->changed_count; i++) {
        struct engine_communicator *communicator = engine->changed[i];

        communicator->is_changed = false;
        if (!has_new_speeds(communicator))
            continue;
        communicator->order.speed = communicator->view.speed;
        communicator->order.standing_speed = communicator->view.standing_speed;
        engine->orders[count++] = communicator->order;
    }
    engine->changed_count = 0;
    return count;
}
