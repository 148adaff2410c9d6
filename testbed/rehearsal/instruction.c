#include "testbed/rehearsal/instruction.h"

#include "common/base/array.h"
#include "common/base/units.h"
#include "model/topology/host_names.h"
#include "sim/scenario/job.h"
#include "testbed/training/training.h"

#include <string.h>

#define BLANKS " \t\r"
#define MAX_OPERANDS 3

/* A slower rank is as good as hung. */
#define MAX_SLOWDOWN 100

struct parser {
    struct instruction *instruction;
    const struct scenario *scenario;
    const struct layout *layout;
};

typedef bool operand_parser(const struct parser *parser, const char *word, struct error *error);

static bool parse_job(const struct parser *parser, const char *word, struct error *error)
{
    const struct scenario *scenario = parser->scenario;
    struct text names = {""};

    for (size_t i = 0; i < scenario->job_count; i++) {
        parser->instruction->job = i;
        if (strcmp(scenario->jobs[i].name, word) == 0)
            return true;
        names = text_format("%s%s%s", names.text, i > 0 ? ", " : "", scenario->jobs[i].name);
    }
    return error_set(error, "unknown job \"%s\"; this scenario has %s", word, names.text);
}

static const struct scenario_job *job_of(const struct parser *parser)
{
    return &parser->scenario->jobs[parser->instruction->job];
}

static bool parse_rank(const struct parser *parser, const char *word, struct error *error)
{
    uint64_t rank;

    if (!units_parse_count(word, 0, job_rank_count(job_of(parser)) - 1, &rank, error))
        return error_wrap(error, "the rank: ");
    parser->instruction->rank = (uint32_t)rank;
    return true;
}

static bool is_member(const struct rank_group *group, uint32_t rank)
{
    for (uint32_t i = 0; i < group->set_count * group->set_size; i++) {
        if (group->ranks[i] == rank)
            return true;
    }
    return false;
}

static bool parse_mistaken_rank(const struct parser *parser, const char *word, struct error *error)
{
    const struct scenario_job *job = job_of(parser);

    if (!parse_rank(parser, word, error))
        return false;
    for (const struct step *step = job->steps; step < job->steps + job->step_count; step++) {
        if (training_can_mistake(job, step) &&
            is_member(&job->groups[job->traffic[step->traffic].group], parser->instruction->rank))
            return true;
    }
    return error_set(
        error,
        "rank %s has no collective to get wrong; sends, receives and all-to-alls do not count",
        word);
}

static bool parse_slowdown(const struct parser *parser, const char *word, struct error *error)
{
    return units_parse_percent(word, &parser->instruction->fraction, error) &&
           (parser->instruction->fraction <= MAX_SLOWDOWN ||
            error_set(error, "a rank can be up to %d%% slower; for more, use hang",
                      100 * MAX_SLOWDOWN));
}

static bool parse_time(const struct parser *parser, const char *word, struct error *error)
{
    return units_parse_time(word, &parser->instruction->time_ns, error);
}

/* A host with one cable stands for that cable. */
static bool parse_link(const struct parser *parser, const char *word, struct error *error)
{
    const struct layout *layout = parser->layout;
    const struct fabric *fabric = layout->fabric;
    const uint32_t node = fabric_find(fabric, word);
    uint32_t link;

    if (node != FABRIC_NONE && fabric->nodes[node].is_host && fabric->nodes[node].link_count == 1)
        link = fabric->nodes[node].links[0];
    else if (!fabric_match_link(fabric, word, &link, error))
        return false;
    if (link == FABRIC_NONE && layout->link_count > 0)
        return error_set(error, "unknown link \"%s\"; name its two ends, such as %s", word,
                         fabric_link_name(fabric, layout->links[0].id).text);
    parser->instruction->link = layout_find_link(layout, link);
    return parser->instruction->link != FABRIC_NONE ||
           error_set(error, "the testbed has built no link \"%s\"; choose one that a job uses",
                     word);
}

static bool parse_capacity(const struct parser *parser, const char *word, struct error *error)
{
    struct instruction *instruction = parser->instruction;
    const double whole_bps = parser->layout->links[instruction->link].capacity_bps;

    if (!units_parse_percent(word, &instruction->fraction, error))
        return false;
    if (instruction->fraction > 1)
        return error_set(error, "a link can keep at most 100%% of its capacity, not %s", word);
    return whole_bps * instruction->fraction >= LAYOUT_MIN_LINK_BPS ||
           error_set(
               error,
               "a link of the testbed must keep %s, and this one has %s; leave it more, or use cut",
               units_rate(LAYOUT_MIN_LINK_BPS).text, units_rate(whole_bps).text);
}

static bool parse_sender(const struct parser *parser, const char *word, struct error *error)
{
    return fabric_find_host(parser->layout->fabric, word, &parser->instruction->from, error);
}

static bool parse_receiver(const struct parser *parser, const char *word, struct error *error)
{
    struct instruction *instruction = parser->instruction;
    const struct layout *layout = parser->layout;

    if (!fabric_find_host(layout->fabric, word, &instruction->to, error))
        return false;
    if (instruction->from == instruction->to)
        return error_set(error, "traffic needs two different hosts");

    const uint32_t from = layout_find_node(layout, instruction->from);
    const uint32_t to = layout_find_node(layout, instruction->to);

    for (size_t i = 0; i < layout->link_count && to != FABRIC_NONE; i++) {
        if (layout->links[i].from == from && layout->links[i].leads_to[to] & 1)
            return true;
    }
    return error_set(error,
                     "the testbed has built no path between those hosts; choose two of one job");
}

static bool parse_rate(const struct parser *parser, const char *word, struct error *error)
{
    double *bps = &parser->instruction->rate_bps;

    return units_parse_rate(word, bps, error) &&
           ((*bps > 0 && *bps <= LAYOUT_MAX_FLOW_BPS) ||
            error_set(error, "give a rate above zero and up to %s",
                      units_rate(LAYOUT_MAX_FLOW_BPS).text));
}

static const struct form {
    const char *verb;
    const char *operands;
    const char *help;
    operand_parser *parsers[MAX_OPERANDS + 1];
} forms[INSTRUCTION_NONE] = {
    /* clang-format off */
    [INSTRUCTION_STOP] = {"stop", " JOB RANK", "send the rank SIGSTOP", {parse_job, parse_rank}},
    [INSTRUCTION_KILL] = {"kill", " JOB RANK", "send the rank SIGKILL", {parse_job, parse_rank}},
    [INSTRUCTION_HANG] = {"hang", " JOB RANK", "block its main thread before its next collective",
                          {parse_job, parse_rank}},
    [INSTRUCTION_WRONG_KIND] = {"wrong-kind", " JOB RANK", "make its next collective another kind",
                                {parse_job, parse_mistaken_rank}},
    [INSTRUCTION_WRONG_SIZE] = {"wrong-size", " JOB RANK", "halve its next collective",
                                {parse_job, parse_mistaken_rank}},
    [INSTRUCTION_SLOW] = {"slow", " JOB RANK 25%", "make its compute take that much longer",
                          {parse_job, parse_rank, parse_slowdown}},
    [INSTRUCTION_PAUSE] = {"pause", " JOB 60s", "idle all ranks between two iterations",
                           {parse_job, parse_time}},
    [INSTRUCTION_LINK] = {"link", " LINK 30%", "leave a cable that much capacity, both ways",
                          {parse_link, parse_capacity}},
    [INSTRUCTION_CUT] = {"cut", " LINK", "make a cable silently carry nothing", {parse_link}},
    [INSTRUCTION_TRAFFIC] = {"traffic", " FROM TO RATE", "send background traffic between two hosts",
                             {parse_sender, parse_receiver, parse_rate}},
    [INSTRUCTION_CLEAR] = {"clear", "", "undo every fault, and restart wrecked jobs", {NULL}},
    [INSTRUCTION_ITERATIONS] = {"iterations", "", "time each job since this was last typed", {NULL}},
    [INSTRUCTION_HELP] = {"help", "", "print this list", {NULL}},
    [INSTRUCTION_QUIT] = {"quit", "", "end the cluster", {NULL}},
    /* clang-format on */
};

/* NULL at the end of the line. */
static const char *next_word(char **rest)
{
    if (!*rest)
        return NULL;
    *rest += strspn(*rest, BLANKS);
    if (**rest != '"')
        return **rest ? strsep(rest, BLANKS) : NULL;
    ++*rest;
    return strsep(rest, "\"");
}

static bool parse_operands(const struct parser *parser, char *rest, struct error *error)
{
    const struct form *form = &forms[parser->instruction->kind];

    for (operand_parser *const *parse = form->parsers;; parse++) {
        const char *word = next_word(&rest);

        if (!word != !*parse)
            return error_set(error, "write `%s%s`", form->verb, form->operands);
        if (!word)
            return true;
        if (!(*parse)(parser, word, error))
            return false;
    }
}

bool instruction_parse(struct instruction *instruction, char *line, const struct scenario *scenario,
                       const struct layout *layout, struct error *error)
{
    const struct parser parser = {instruction, scenario, layout};
    const char *verb = next_word(&line);

    *instruction = (struct instruction){.kind = INSTRUCTION_NONE};
    if (!verb || verb[0] == '#')
        return true;
    for (instruction->kind = 0; instruction->kind < INSTRUCTION_NONE; instruction->kind++) {
        if (strcmp(verb, forms[instruction->kind].verb) == 0)
            return parse_operands(&parser, line, error) || error_wrap(error, "%s: ", verb);
    }
    return error_set(error, "unknown fault \"%s\"; `help` lists them", verb);
}

static struct text describe_for_rank(const struct instruction *instruction,
                                     const struct scenario *scenario)
{
    static const char *const outcomes[] = {
        [INSTRUCTION_STOP] = "is stopped",
        [INSTRUCTION_KILL] = "is killed",
        [INSTRUCTION_HANG] = "hangs before its next collective",
        [INSTRUCTION_WRONG_KIND] = "launches another kind of collective next",
        [INSTRUCTION_WRONG_SIZE] = "launches a collective of half the size next",
    };
    const struct scenario_job *job = &scenario->jobs[instruction->job];
    const uint32_t host = job->hosts[instruction->rank / job->gpus_per_host];
    const struct text slow = text_format("computes %g%% longer", 100 * instruction->fraction);

    return text_format("rank %u of job \"%s\", on %s, %s", instruction->rank, job->name,
                       scenario->fabric.nodes[host].name,
                       instruction->kind < COUNT_OF(outcomes) ? outcomes[instruction->kind]
                                                              : slow.text);
}

struct text instruction_describe(const struct instruction *instruction,
                                 const struct scenario *scenario, const struct layout *layout)
{
    const struct fabric *fabric = &scenario->fabric;

    switch (instruction->kind) {
    case INSTRUCTION_PAUSE:
        return text_format("job \"%s\" pauses for %s", scenario->jobs[instruction->job].name,
                           units_time(clock_seconds(instruction->time_ns)).text);
    case INSTRUCTION_LINK:
        return text_format("link %s has %g%% of its capacity",
                           fabric_link_name(fabric, layout->links[instruction->link].id).text,
                           100 * instruction->fraction);
    case INSTRUCTION_CUT:
        return text_format("link %s carries nothing",
                           fabric_link_name(fabric, layout->links[instruction->link].id).text);
    case INSTRUCTION_TRAFFIC:
        return text_format("%s sends %s to %s", fabric->nodes[instruction->from].name,
                           units_rate(instruction->rate_bps).text,
                           fabric->nodes[instruction->to].name);
    default:
        return describe_for_rank(instruction, scenario);
    }
}

void instruction_write_help(FILE *stream)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++)
        fprintf(stream, "  %-22s %s\n", text_format("%s%s", form->verb, form->operands).text,
                form->help);
    fputs("A LINK is two ends, such as leaf0:spine0, or a host that has one cable.\n", stream);
}
