/*
 * The paths that a sender's ECMP flows may take, and what each link's counters make of them. A
 * flow takes one whole path, so evidence from any link bears on all the others: a flow that is on
 * one uplink is on no other, and comes down from that uplink's spine.
 *
 * Evidence is a ratio: how much likelier a link's counters are with the flow on it than without. A
 * zeroed `struct hops` is empty.
 */
#pragma once

#include "model/traffic/router.h"

/* More flows than this on one link are too alike for its counters to say anything of each. */
#define HOPS_FLOWS 16

struct hops {
    struct hop *items; /* flow by flow, and each after those that lead to it */
    size_t count;
    size_t capacity;
    bool is_too_large; /* so none are kept, and each link is left to its own evidence */
};

/* The flows that may cross one link. Valid until the hops are added to. */
struct crossing {
    size_t flow_count;
    struct hop *hops[HOPS_FLOWS];
    double odds[HOPS_FLOWS]; /* that each does, by the evidence of all other links */
};

/* Takes a sprayed route, and keeps it if it has a choice of paths. False when memory runs out. */
bool hops_add_flow(struct hops *hops, const struct fabric *fabric, const struct route *route);
void hops_clear(struct hops *hops);

/* Takes over the evidence on each flow that `replaced` has too. */
void hops_inherit(struct hops *hops, struct hops *replaced);

/* Whether a flow that was not inherited may cross the link. */
bool hops_has_new_flow(const struct hops *hops, uint32_t link);

/* False where the flows are too many. */
bool hops_find_crossing(const struct hops *hops, uint32_t link, struct crossing *crossing);

/* The probability that 0, 1, ... or all of the flows cross the link. */
void crossing_count_odds(const struct crossing *crossing, double odds[HOPS_FLOWS + 1]);

/* Replaces the link's evidence. `fits` says how well each count explains its counters. */
void crossing_set_evidence(const struct crossing *crossing, const double fits[HOPS_FLOWS + 1]);

void hops_forget_link(struct hops *hops, uint32_t link);
