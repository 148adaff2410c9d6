#include "cli/health_output.h"

#include <inttypes.h>
#include <math.h>

void health_write_rank_json(struct json *json, const char *key, const struct health_rank *rank)
{
    json_open_object(json, key);
    json_count(json, "rank", rank->rank);
    json_text(json, "host", rank->host);
    if (rank->pid > 0)
        json_count(json, "pid", rank->pid);
    else
        json_number(json, "pid", NAN);
    json_text(json, "gpu", rank->gpu);
    json_close_object(json);
}

void health_write_json(struct json *json, const struct health *health)
{
    json_string(json, "state", health_state_code(health_state_of(health->cause)));
    json_text(json, "cause", health_cause_code(health->cause));
    json_number(json, "since_s", health->since_s);
    json_number(json, "cost", health->cost > 0 ? health->cost : (double)NAN);
    json_string(json, "text", health->text ? health->text : "");
    json_open_array(json, "ranks");
    for (size_t i = 0; i < health->rank_count; i++)
        health_write_rank_json(json, NULL, &health->ranks[i]);
    json_close_array(json);
    json_count(json, "more_ranks", health->more_ranks);
    json_count(json, "unknown_ranks", health->unknown_ranks);
    json_open_array(json, "connections");
    for (size_t i = 0; i < health->connection_count; i++) {
        json_open_object(json, NULL);
        health_write_rank_json(json, "from", &health->connections[i].from);
        health_write_rank_json(json, "to", &health->connections[i].to);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "links");
    for (size_t i = 0; i < health->link_count; i++)
        json_string(json, NULL, health->links[i].name);
    json_close_array(json);
}

/* "rank 2 on h2 (pid 123, GPU 0000:3b:00.0)", or as much of that as is known. */
static void write_rank(const struct health_rank *rank, FILE *stream)
{
    const bool has_gpu = rank->gpu && *rank->gpu;

    fprintf(stream, "rank %" PRIu32, rank->rank);
    if (rank->host && *rank->host)
        fprintf(stream, " on %s", rank->host);
    if (rank->pid > 0)
        fprintf(stream, " (pid %" PRIu32 "%s", rank->pid, has_gpu ? ", " : ")");
    if (has_gpu)
        fprintf(stream, "%sGPU %s)", rank->pid > 0 ? "" : " (", rank->gpu);
}

void health_write_culprits(const struct health *health, const char *indent, FILE *stream)
{
    for (size_t i = 0; i < health->rank_count; i++) {
        fputs(indent, stream);
        write_rank(&health->ranks[i], stream);
        fputc('\n', stream);
    }
    if (health->more_ranks > 0)
        fprintf(stream, "%sand %" PRIu32 " more rank%s\n", indent, health->more_ranks,
                health->more_ranks == 1 ? "" : "s");
    for (size_t i = 0; i < health->connection_count; i++) {
        fprintf(stream, "%sfrom ", indent);
        write_rank(&health->connections[i].from, stream);
        fputs(" to ", stream);
        write_rank(&health->connections[i].to, stream);
        fputc('\n', stream);
    }
    if (health->link_count > 0)
        fprintf(stream, "%sover link%s", indent, health->link_count == 1 ? "" : "s");
    for (size_t i = 0; i < health->link_count; i++)
        fprintf(stream, " %s%c", health->links[i].name, i + 1 < health->link_count ? ',' : '\n');
}
