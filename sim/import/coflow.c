/*
 * The coflow benchmark: a line "PORTS COFLOWS", and then for each coflow
 *
 *   ID ARRIVAL_MS MAPPERS PORT... REDUCERS PORT:MEGABYTES...
 *
 * Each becomes a job of one iteration on one switch. All flows of a collective advance together,
 * and one busy port must not stall a whole shuffle, so each reducer's fetch is a collective of its
 * own. A port is two hosts, one that sends and one that receives, because in the benchmark a flow
 * from a port to itself still crosses it.
 */
#include "common/base/text.h"
#include "sim/import/formats.h"
#include "sim/scenario/job.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define MEGABYTE_BYTES 0x1p20
#define MAX_PORTS (FABRIC_MAX_HOSTS / 2.0)
#define MAX_MEGABYTES 1e9
#define LATEST_ARRIVAL_MS 1e10

/* CoflowSim's port moves a megabyte in 8 ms. */
#define PORT_BPS (8 * MEGABYTE_BYTES / 0.008)

struct reader {
    struct scenario *scenario;
    uint32_t port_count;
    uint32_t *hosts; /* of one coflow, each once: senders, then receivers */
    size_t host_count;
    double *amounts;          /* in that coflow, by node: mappers, or megabytes to reduce */
    struct connection *flows; /* of one reducer */
    size_t *listed_in_job;    /* by node: the count of jobs when it was last put in `hosts` */
    double total_bytes;
    int64_t last_arrival_ns;
};

static bool recognise_coflow(const struct source *source)
{
    const char *line = source_first_line(source);

    for (int i = 0; i < 2; i++) {
        if (!isdigit((unsigned char)*line))
            return false;
        line += strspn(line, "0123456789");
        line += strspn(line, BLANKS "\r");
    }
    return *line == '\n' || *line == '\0';
}

/* Moves past a number and the separator, a blank or a colon, that follows it. */
static bool take_number(char **text, const char *noun, double most, double *number,
                        struct error *error)
{
    const char *word = *text + strspn(*text, BLANKS);

    if (*word == '\0')
        return error_set(error, "the line ends where %s should be; is it cut off?", noun);
    *number = strtod(word, text);
    if (*text == word || !strchr(BLANKS ":", **text) || !(*number >= 0 && *number <= most))
        return error_set(error, "found \"%.*s\" where %s from 0 to %.0f should be",
                         (int)fmin((double)strcspn(word, BLANKS), 40), word, noun, most);
    *text += **text == ':';
    return true;
}

static bool build_fabric(struct reader *reader, double port_bps, struct error *error)
{
    struct fabric *fabric = &reader->scenario->fabric;
    const uint32_t host_count = 2 * reader->port_count;
    uint32_t node;

    reader->hosts = calloc(host_count, sizeof *reader->hosts);
    reader->amounts = calloc(host_count, sizeof *reader->amounts);
    reader->listed_in_job = calloc(host_count, sizeof *reader->listed_in_job);
    reader->flows = calloc(reader->port_count, sizeof *reader->flows);
    if (!reader->hosts || !reader->flows || !reader->amounts || !reader->listed_in_job)
        return error_no_memory(error);
    for (uint32_t i = 0; i < host_count; i++) {
        const struct text name = i < reader->port_count
                                     ? text_format("from%u", i)
                                     : text_format("to%u", i - reader->port_count);

        if (!fabric_add_node(fabric, name.text, true, &node, error))
            return false;
    }

    bool ok = fabric_add_node(fabric, "switch", false, &node, error);

    for (uint32_t i = 0; ok && i < host_count; i++)
        ok = fabric_add_cable(fabric, i, node, port_bps, error);
    return ok;
}

/* A mapper counts as one part of each reducer's bytes. A port that comes twice adds up. */
static bool take_ports(struct reader *reader, char **text, bool are_reducers, double *sum,
                       struct error *error)
{
    double count;
    double port;

    if (!take_number(text, "a count of ports", SCENARIO_MAX_FLOWS, &count, error))
        return false;
    if (count < 1)
        return error_set(error, "a coflow needs a mapper and a reducer");
    for (size_t i = 0; i < (size_t)count; i++) {
        double amount = 1;

        if (!take_number(text, "a port", reader->port_count - 1, &port, error) ||
            (are_reducers && !take_number(text, "a size in MB", MAX_MEGABYTES, &amount, error)))
            return false;

        const uint32_t host = (uint32_t)port + (are_reducers ? reader->port_count : 0);

        if (reader->listed_in_job[host] != reader->scenario->job_count) {
            reader->listed_in_job[host] = reader->scenario->job_count;
            reader->hosts[reader->host_count++] = host;
            reader->amounts[host] = 0;
        }
        reader->amounts[host] += amount;
        *sum += amount;
    }
    return true;
}

/* Of the reducer at that rank, from the mappers, which are the first `senders` ranks. */
static bool add_fetch(struct reader *reader, struct scenario_job *job, uint32_t rank,
                      size_t senders, double mappers, struct error *error)
{
    const uint32_t host = reader->hosts[rank];
    struct text name = text_format("reducer%u", host - reader->port_count);
    const struct rank_group group = {
        .name = name.text, .ranks = &rank, .set_count = 1, .set_size = 1};
    const struct traffic traffic = {.kind = COLLECTIVE_ALLTOALL,
                                    .group = (uint32_t)job->group_count,
                                    .flows = reader->flows,
                                    .flow_count = senders,
                                    .latency_steps = 1};
    struct step step = {.type = STEP_COLLECTIVE,
                        .bytes = (uint64_t)llround(reader->amounts[host] * MEGABYTE_BYTES),
                        .is_async = true};

    for (size_t i = 0; i < senders; i++)
        reader->flows[i] = (struct connection){
            reader->hosts[i], host, .share = reader->amounts[reader->hosts[i]] / mappers};
    reader->total_bytes += (double)step.bytes;
    return job_add_group(reader->scenario, job, &group, error) &&
           job_add_traffic(reader->scenario, job, &traffic, &step.traffic, error) &&
           job_add_step(reader->scenario, job, &step, error);
}

static bool read_coflow(struct reader *reader, char *text, struct error *error)
{
    char *id = strsep(&text, BLANKS);
    double arrival_ms;
    double mappers = 0;
    double megabytes = 0;

    if (!text)
        return error_set(error, "the line ends after the id; is it cut off?");

    struct scenario_job *job = scenario_add_job(reader->scenario, id, error);

    reader->host_count = 0;
    if (!job || !take_number(&text, "a time in ms", LATEST_ARRIVAL_MS, &arrival_ms, error) ||
        !take_ports(reader, &text, false, &mappers, error))
        return false;

    const size_t senders = reader->host_count;

    if (!take_ports(reader, &text, true, &megabytes, error))
        return false;
    if (text[strspn(text, BLANKS)] != '\0')
        return error_set(error, "found \"%.40s\" after the last reducer", text);
    if (megabytes * MEGABYTE_BYTES < 1 || megabytes > MAX_MEGABYTES)
        return error_set(error, "a coflow of %g MB; it may be above 0 and up to 1e9", megabytes);
    job->start_ns = llround(arrival_ms * (double)MILLISECOND_NS);
    job->iterations = 1;
    reader->last_arrival_ns = clock_later(reader->last_arrival_ns, job->start_ns);

    bool ok = job_place(reader->scenario, job, reader->hosts, reader->host_count, 1, error);

    for (size_t rank = senders; ok && rank < reader->host_count; rank++)
        ok = add_fetch(reader, job, (uint32_t)rank, senders, mappers, error);
    return ok;
}

static bool read_lines(struct reader *reader, struct source *source, double port_bps,
                       struct error *error)
{
    double ports;
    double declared;
    char *line;

    if (!source_next_statement(source, &line, error))
        return false;
    if (!line || !take_number(&line, "a count of ports", MAX_PORTS, &ports, error) ||
        !take_number(&line, "a count of coflows", SCENARIO_MAX_JOBS, &declared, error))
        return line ? source_wrap(source, error) : source_fail(source, error, "no header");
    if (ports < 1 || declared < 1)
        return source_fail(source, error, "holds no coflows");
    reader->port_count = (uint32_t)ports;
    if (!build_fabric(reader, port_bps, error))
        return source_wrap(source, error);
    while (source_next_statement(source, &line, error)) {
        if (!line)
            return (double)reader->scenario->job_count == declared ||
                   source_fail(source, error, "the file has %zu coflows, but its header says %.0f",
                               reader->scenario->job_count, declared);
        if (!read_coflow(reader, line, error))
            return source_wrap(source, error);
    }
    return false;
}

static bool load_coflow(struct scenario *scenario, const struct input *input, struct error *error)
{
    const double given_bps = input->options->topology.host_link_bps;
    const double port_bps = given_bps > 0 ? given_bps : PORT_BPS;
    struct reader reader = {.scenario = scenario};
    const bool ok = read_lines(&reader, input->source, port_bps, error);
    /* Time for all to finish even if they went one by one through one port. */
    const double draining_s = ceil(fmin(8 * reader.total_bytes / port_bps, 1e8)) + 1;

    scenario->duration_ns =
        (reader.last_arrival_ns / SECOND_NS + 1 + llround(draining_s)) * SECOND_NS;
    for (size_t i = 0; i < scenario->job_count; i++)
        scenario->jobs[i].stop_ns = scenario->duration_ns;
    if (given_bps == 0)
        notes_add(&scenario->notes,
                  "%s gives no speed: assumed CoflowSim's 1 MiB in 8 ms (set it with --host-link)",
                  input->paths[0]);
    free(reader.hosts);
    free(reader.flows);
    free(reader.amounts);
    free(reader.listed_in_job);
    return ok;
}

static bool summarise_coflow(struct summary *summary, const struct input *input,
                             struct error *error)
{
    struct scenario scenario = {0};
    const bool ok = load_coflow(&scenario, input, error);
    const size_t ports = scenario.fabric.host_count / 2;
    int64_t last_arrival_ns = 0;

    for (size_t i = 0; ok && i < scenario.job_count; i++) {
        summary->counts[COLLECTIVE_ALLTOALL]++;
        for (size_t step = 0; step < scenario.jobs[i].step_count; step++)
            summary->bytes[COLLECTIVE_ALLTOALL] += scenario.jobs[i].steps[step].bytes;
        last_arrival_ns = clock_later(last_arrival_ns, scenario.jobs[i].start_ns);
    }
    summary->format = "coflow benchmark";
    summary->has_collectives = true;
    summary_add(summary, "ports", (double)ports);
    summary_add(summary, "coflows", (double)scenario.job_count);
    summary_add(summary, "flows", (double)scenario.total_flows);
    summary_add(summary, "last_arrival_s", clock_seconds(last_arrival_ns));
    scenario_clear(&scenario);
    return ok;
}

const struct format coflow_format = {INPUT_COFLOWS, recognise_coflow, summarise_coflow,
                                     .load = load_coflow};
