/*
 * Which link of the fabric a NIC is. Jobs name their NICs, and a host's links are numbered. The
 * first of these that fits ties the two together:
 *
 *   1. the operator's list for that host (`tactus agent --nics`), if it has a NIC for each link;
 *   2. the fabric's names for the host's links;
 *   3. the NICs that the agent found, if it found one for each link;
 *   4. the NICs that NCCL had to choose from, if it had one for each link.
 *
 * The last two go by the order of the names, and so need one name to be on one rail on all hosts.
 * Where none fits, or two NICs come to one link, no rate that we ordered would be right.
 */
#pragma once

#include "scheduler/core/context.h"

#define NIC_NO_LINK FABRIC_NONE

/* These copy the names. */
void nics_take_list(struct session *session, const struct report *report);
void nics_take_member(const struct scheduler_context *context, struct cluster_member *member,
                      const struct report_member *description);

/* The link of a NIC that the agent lists, by its place in the list; or NIC_NO_LINK. */
uint32_t nics_link_of_listed(const struct scheduler_context *context, const struct session *session,
                             uint32_t place);

/* Finds anew whether the host sends from two NICs that are one link. True if that changed. */
bool nics_review_host(struct session *session);

/* Fails unless the member's send leaves by a link that is known. */
bool nics_check_send(const struct scheduler_context *context, const struct cluster_member *member,
                     const struct report_send *send, struct bypass_cause *cause);

/* Fails where the order of names puts the send's NIC on another rail of the peer's host. */
bool nics_check_rail(const struct scheduler_context *context, const struct cluster_member *member,
                     const struct cluster_member *peer, const struct report_send *send,
                     struct bypass_cause *cause);

/* The number of the link that a send leaves by. The first, where that is not known. */
uint32_t nics_sending_link(const struct cluster_member *member, const struct report_send *send);

/* The number of the link by which `peer`, which has the send's rank, receives it. */
uint32_t nics_receiving_link(const struct scheduler_context *context,
                             const struct cluster_member *peer, const struct report_send *send,
                             uint32_t sending_link);
