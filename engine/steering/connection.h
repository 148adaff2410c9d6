/* A connection's subflows: where they are, what they put on those links, and where they are to go.
 */
#pragma once

#include "engine/steering/state.h"

/* Adds its loads to its links, or takes them off. Change what they follow from only in between. */
void connection_post(struct steering *steering, const struct steered_connection *connection);
void connection_unpost(struct steering *steering, const struct steered_connection *connection);

/* Orders it onto these paths, unless it has their ports. With none, it goes back to its first. */
void connection_move(struct steering *steering, struct steered_connection *connection,
                     const struct steered_path *paths, uint32_t count);

/* Has its pattern planned again, and drops a plan that is under way. */
void connection_note_change(struct steering *steering, const struct steered_connection *connection,
                            int64_t now_ns);

/* Its traffic may not be where its loads are, or may be missing from them. */
void connection_unsettle(struct steering *steering, const struct steered_connection *connection,
                         int64_t now_ns);

/* Frees it if that was its last user. */
void connection_release(struct steering *steering, struct steered_connection *connection);

static inline bool connection_can_choose(const struct steered_connection *connection)
{
    return connection->mobility != MOBILITY_FIXED && connection->choice_count > 1 &&
           !connection->is_contradicted;
}
