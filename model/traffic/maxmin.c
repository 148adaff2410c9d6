#include "model/traffic/maxmin.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

/* Less of a link or of a limit than this is rounding error. */
#define NEGLIGIBLE 1e-12

bool maxmin_reserve(struct maxmin *maxmin, size_t link_count, size_t demand_count)
{
    return ARRAY_RESERVE(maxmin->spare, maxmin->spare_capacity, link_count) &&
           ARRAY_RESERVE(maxmin->growth, maxmin->growth_capacity, link_count) &&
           ARRAY_RESERVE(maxmin->rising, maxmin->rising_capacity, demand_count);
}

void maxmin_clear(struct maxmin *maxmin)
{
    free(maxmin->spare);
    free(maxmin->growth);
    free(maxmin->rising);
    *maxmin = (struct maxmin){0};
}

void maxmin_reset(struct maxmin *maxmin, size_t link_count)
{
    maxmin->link_count = link_count;
    for (size_t link = 0; link < link_count; link++)
        maxmin->spare[link] = 1;
}

double maxmin_headroom(const struct maxmin *maxmin, const struct demand *demand)
{
    double headroom = demand->limit - demand->speed;

    for (size_t i = 0; i < demand->load_count; i++) {
        const struct link_load *load = &demand->loads[i];

        if (headroom * load->share > maxmin->spare[load->link])
            headroom = maxmin->spare[load->link] / load->share;
    }
    return headroom > NEGLIGIBLE ? headroom : 0;
}

void maxmin_grant(struct maxmin *maxmin, struct demand *demand, double speed)
{
    demand->speed += speed;
    for (size_t i = 0; i < demand->load_count; i++)
        maxmin->spare[demand->loads[i].link] -= speed * demand->loads[i].share;
}

static bool can_rise(const struct maxmin *maxmin, const struct demand *demand)
{
    for (size_t i = 0; i < demand->load_count; i++) {
        if (maxmin->spare[demand->loads[i].link] <= NEGLIGIBLE)
            return false;
    }
    return demand->limit - demand->speed > NEGLIGIBLE;
}

/* Raises the rising demands until one of them meets its limit or fills a link. */
static void rise(struct maxmin *maxmin, size_t count)
{
    double *const growth = maxmin->growth;
    double step = INFINITY;

    for (size_t link = 0; link < maxmin->link_count; link++)
        growth[link] = 0;
    for (size_t i = 0; i < count; i++) {
        const struct demand *demand = maxmin->rising[i];

        if (step * demand->weight > demand->limit - demand->speed)
            step = (demand->limit - demand->speed) / demand->weight;
        for (size_t k = 0; k < demand->load_count; k++)
            growth[demand->loads[k].link] += demand->weight * demand->loads[k].share;
    }
    for (size_t link = 0; link < maxmin->link_count; link++) {
        if (growth[link] > 0 && step * growth[link] > maxmin->spare[link])
            step = maxmin->spare[link] / growth[link];
    }
    for (size_t link = 0; link < maxmin->link_count; link++)
        maxmin->spare[link] -= step * growth[link];
    for (size_t i = 0; i < count; i++)
        maxmin->rising[i]->speed += step * maxmin->rising[i]->weight;
}

void maxmin_fill(struct maxmin *maxmin, struct demand *demands, size_t count)
{
    size_t rising_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (demands[i].weight > 0 && can_rise(maxmin, &demands[i]))
            maxmin->rising[rising_count++] = &demands[i];
    }
    /* Each round freezes at least one demand. */
    for (size_t round = 0; round < count && rising_count > 0; round++) {
        size_t kept = 0;

        rise(maxmin, rising_count);
        for (size_t i = 0; i < rising_count; i++) {
            if (can_rise(maxmin, maxmin->rising[i]))
                maxmin->rising[kept++] = maxmin->rising[i];
        }
        rising_count = kept;
    }
}
