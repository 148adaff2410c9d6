#include "common/wire/path.h"

static const struct {
    const char *code;
    const char *sentence;
} states[STEERING_STATES] = {
    [STEERING_OFF] = {"off", "is not steered"},
    [STEERING_NOT_NEEDED] = {"not_needed", "has no connection with a choice of paths"},
    [STEERING_UNSUPPORTED] = {"unsupported", "has a transport that cannot be steered"},
    [STEERING_WATCHING] = {"watching", "has known paths, but its mode allows no moves"},
    [STEERING_ACTIVE] = {"steered", "is steered"},
    [STEERING_PLACED] = {"placed", "keeps the paths that it connected on, since its NICs cannot "
                                   "move a live queue pair"},
    [STEERING_PROBING] = {"probing", "has paths that are still being probed"},
    [STEERING_CONTRADICTED] = {"contradicted", "has connections whose rates contradict the probes; "
                                               "those get random ports while they are slow"},
    [STEERING_UNSTEADY] = {"unsteady", "has connections whose paths do not follow from their "
                                       "ports; those get random ports while they are slow"},
    [STEERING_UNANSWERED] = {"unanswered", "has connections whose probes no switch answers; those "
                                           "get random ports while they are slow"},
    [STEERING_SPELL] = {"measuring", "is on its first ports for a few iterations, to compare"},
    [STEERING_BACKED_OFF] = {"measured_harm",
                             "did better on its first ports; steering will be tried again"},
};

const char *steering_state_code(enum steering_state state)
{
    return states[state].code;
}

const char *steering_state_sentence(enum steering_state state)
{
    return states[state].sentence;
}
