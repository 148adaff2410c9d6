#include "scheduler/core/nics.h"

static void copy_names(struct named_nics *to, const struct report_nic *from, size_t count)
{
    free(to->items);
    *to = (struct named_nics){count > 0 ? calloc(count, sizeof *to->items) : NULL, 0};
    for (; to->items && to->count < count; to->count++)
        name_copy(to->items[to->count].name, from[to->count].name);
}

void nics_take_list(struct session *session, const struct report *report)
{
    copy_names(&session->listed_nics, report->listed_nics, report->listed_nic_count);
    session->are_nics_given = report->are_nics_given;
    session->lists_rdma = report->listed_nic_count > 0 && report->listed_nics->is_rdma;
}

static uint32_t find_place(const struct named_nics *nics, const char *name)
{
    for (uint32_t place = 0; place < nics->count; place++) {
        if (strcmp(nics->items[place].name, name) == 0)
            return place;
    }
    return NIC_NO_LINK;
}

/* A fabric that we make up gives a host whatever links it turns out to need. */
static size_t count_links(const struct scheduler_context *context, const struct session *session,
                          size_t offered_count)
{
    if (context->sole_switch == FABRIC_NONE)
        return context->fabric->nodes[session->node].link_count;
    return session->listed_nics.count > 0 ? session->listed_nics.count : offered_count;
}

static bool goes_by_fabric(const struct scheduler_context *context, const struct session *session)
{
    const size_t link_count = context->fabric->nodes[session->node].link_count;

    return link_count > 0 && fabric_nic_name(context->fabric, session->node, 0) &&
           !(session->are_nics_given && session->listed_nics.count == link_count);
}

uint32_t nics_link_of_listed(const struct scheduler_context *context, const struct session *session,
                             uint32_t place)
{
    const size_t link_count = context->fabric->nodes[session->node].link_count;

    if (goes_by_fabric(context, session) && place < session->listed_nics.count)
        return fabric_find_nic(context->fabric, session->node,
                               session->listed_nics.items[place].name);
    if (link_count != session->nic_count && context->sole_switch == FABRIC_NONE)
        return NIC_NO_LINK;
    return place < link_count ? place : NIC_NO_LINK;
}

static bool lists_any(const struct session *session, const struct named_nics *offered)
{
    for (size_t i = 0; i < offered->count; i++) {
        if (find_place(&session->listed_nics, offered->items[i].name) != NIC_NO_LINK)
            return true;
    }
    return false;
}

static uint32_t find_link(const struct scheduler_context *context, const struct session *session,
                          const struct named_nics *offered, const char *name)
{
    const size_t link_count = count_links(context, session, offered->count);
    uint32_t earlier_count = 0;

    if (goes_by_fabric(context, session))
        return fabric_find_nic(context->fabric, session->node, name);
    /* A bond or a container's interface is in no list that the agent makes, but runs over one. */
    if (session->listed_nics.count == link_count &&
        (session->are_nics_given || session->lists_rdma || lists_any(session, offered)))
        return find_place(&session->listed_nics, name);
    if (offered->count != link_count)
        return NIC_NO_LINK;
    for (size_t i = 0; i < offered->count; i++)
        earlier_count += strverscmp(offered->items[i].name, name) < 0;
    return earlier_count;
}

void nics_take_member(const struct scheduler_context *context, struct cluster_member *member,
                      const struct report_member *description)
{
    struct named_nics *nics = &member->nics;

    copy_names(nics, description->nics, description->nic_count);
    for (size_t i = 0; i < nics->count; i++)
        nics->items[i].link = member->session->node == FABRIC_NONE
                                  ? NIC_NO_LINK
                                  : find_link(context, member->session, nics, nics->items[i].name);
}

bool nics_review_host(struct session *session)
{
    const bool was_folded = session->has_folded_nics;
    const char *name_of_link[MESSAGE_MAX_NICS] = {0};
    const struct cluster_member *member;

    session->has_folded_nics = false;
    MAP_FOR_EACH(member, &session->members) {
        for (size_t i = 0; i < member->nics.count; i++) {
            const struct named_nic *nic = &member->nics.items[i];

            if (!(member->sending_nics >> i & 1) || nic->link >= MESSAGE_MAX_NICS)
                continue;
            if (name_of_link[nic->link] && strcmp(name_of_link[nic->link], nic->name) != 0)
                session->has_folded_nics = true;
            name_of_link[nic->link] = nic->name;
        }
    }
    return session->has_folded_nics != was_folded;
}

static const struct named_nic *nic_of(const struct cluster_member *member,
                                      const struct report_send *send)
{
    return send->is_nic_unknown || send->nic >= member->nics.count ? NULL
                                                                   : &member->nics.items[send->nic];
}

bool nics_check_send(const struct scheduler_context *context, const struct cluster_member *member,
                     const struct report_send *send, struct bypass_cause *cause)
{
    const struct session *session = member->session;
    const struct named_nic *nic = nic_of(member, send);
    const size_t link_count = count_links(context, session, member->nics.count);

    if (!nic)
        return bypass_cause_set(cause, BYPASS_NIC_UNNAMED, session->host);
    if (nic->link != NIC_NO_LINK && !session->has_folded_nics)
        return true;
    name_copy(cause->nic, nic->name);
    cause->count = (uint32_t)link_count;
    if (goes_by_fabric(context, session))
        return bypass_cause_set(cause, BYPASS_NIC_NOT_IN_FABRIC, session->host);
    if (context->sole_switch == FABRIC_NONE &&
        (session->has_folded_nics || member->nics.count > link_count))
        return bypass_cause_set(cause, BYPASS_TOO_MANY_NICS, session->host);
    return bypass_cause_set(cause, BYPASS_NIC_LINK_UNKNOWN, session->host);
}

static bool goes_by_order(const struct scheduler_context *context, const struct session *session)
{
    return context->sole_switch == FABRIC_NONE && !session->are_nics_given &&
           !goes_by_fabric(context, session);
}

bool nics_check_rail(const struct scheduler_context *context, const struct cluster_member *member,
                     const struct cluster_member *peer, const struct report_send *send,
                     struct bypass_cause *cause)
{
    const struct named_nic *nic = nic_of(member, send);
    const uint32_t place = nic ? find_place(&peer->nics, nic->name) : NIC_NO_LINK;

    if (place == NIC_NO_LINK || peer->nics.items[place].link == nic->link ||
        peer->nics.items[place].link == NIC_NO_LINK || !goes_by_order(context, member->session) ||
        !goes_by_order(context, peer->session))
        return true;
    name_copy(cause->peer, peer->session->host);
    name_copy(cause->nic, nic->name);
    return bypass_cause_set(cause, BYPASS_RAIL_UNKNOWN, member->session->host);
}

uint32_t nics_sending_link(const struct cluster_member *member, const struct report_send *send)
{
    const struct named_nic *nic = nic_of(member, send);

    return nic && nic->link != NIC_NO_LINK ? nic->link : 0;
}

static uint64_t find_receive_nics(const struct cluster_member *member, uint32_t rank)
{
    for (size_t i = 0; i < member->rank_count; i++) {
        if (member->ranks[i].rank == rank)
            return member->ranks[i].receive_nics;
    }
    return 0;
}

/* A rank receives on the NICs that it has listened on, and on the sender's rail if it can. */
uint32_t nics_receiving_link(const struct scheduler_context *context,
                             const struct cluster_member *peer, const struct report_send *send,
                             uint32_t sending_link)
{
    const uint64_t receive_nics = find_receive_nics(peer, send->peer);
    const size_t link_count = count_links(context, peer->session, peer->nics.count);
    uint32_t links[MESSAGE_MAX_NICS];
    uint32_t count = 0;

    for (size_t i = 0; i < peer->nics.count; i++) {
        const uint32_t link = peer->nics.items[i].link;

        if (!(receive_nics >> i & 1) || link == NIC_NO_LINK)
            continue;
        if (link == sending_link)
            return link;
        links[count++] = link;
    }
    if (count > 0)
        return links[(send->channel + sending_link) % count];
    return link_count > 0 ? (uint32_t)(sending_link % link_count) : 0;
}
