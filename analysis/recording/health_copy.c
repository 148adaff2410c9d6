#include "analysis/recording/health_copy.h"

#include <string.h>

static size_t text_bytes(const char *text)
{
    return (text ? strlen(text) : 0) + 1;
}

static size_t rank_text_bytes(const struct health_rank *rank)
{
    return text_bytes(rank->host) + text_bytes(rank->gpu);
}

size_t health_copy_bytes(const struct health *health)
{
    size_t bytes = sizeof *health + text_bytes(health->text);

    for (size_t i = 0; i < health->rank_count; i++)
        bytes += sizeof *health->ranks + rank_text_bytes(&health->ranks[i]);
    for (size_t i = 0; i < health->connection_count; i++)
        bytes += sizeof *health->connections + rank_text_bytes(&health->connections[i].from) +
                 rank_text_bytes(&health->connections[i].to);
    for (size_t i = 0; i < health->link_count; i++)
        bytes += sizeof *health->links + text_bytes(health->links[i].name);
    return bytes;
}

static const char *copy_text(const char *text, char **place)
{
    const char *copy = *place;

    *place = stpcpy(*place, text ? text : "") + 1;
    return copy;
}

static struct health_rank copy_rank(struct health_rank rank, char **place)
{
    rank.host = copy_text(rank.host, place);
    rank.gpu = copy_text(rank.gpu, place);
    return rank;
}

struct health *health_copy(const struct health *health, void *block)
{
    struct health *copy = block;

    if (!copy)
        return NULL;

    struct health_rank *ranks = (void *)(copy + 1);
    struct health_connection *connections = (void *)(ranks + health->rank_count);
    struct health_link *links = (void *)(connections + health->connection_count);
    char *place = (char *)(links + health->link_count);

    *copy = *health;
    copy->text = copy_text(health->text, &place);
    copy->ranks = ranks;
    copy->connections = connections;
    copy->links = links;
    for (size_t i = 0; i < health->rank_count; i++)
        ranks[i] = copy_rank(health->ranks[i], &place);
    for (size_t i = 0; i < health->connection_count; i++) {
        connections[i].from = copy_rank(health->connections[i].from, &place);
        connections[i].to = copy_rank(health->connections[i].to, &place);
    }
    for (size_t i = 0; i < health->link_count; i++)
        links[i].name = copy_text(health->links[i].name, &place);
    return copy;
}
