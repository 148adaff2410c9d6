#include "tests/bench/health/jobs.h"

#include "common/base/array.h"
#include "common/base/random.h"
#include "tests/bench/health/reviews.h"

#include <math.h>

static double between(struct random *random, double least, double most)
{
    return least + (most - least) * random_uniform(random);
}

static int64_t seconds_between(struct random *random, double least, double most)
{
    return (int64_t)(exp(between(random, log(least), log(most))) * (double)SECOND_NS);
}

static void draw_size(struct model_spec *spec, struct random *random)
{
    static const uint32_t sizes[][2] = {{2, 1}, {2, 4}, {4, 1}, {4, 1},
                                        {4, 2}, {4, 2}, {8, 1}, {8, 2}};
    const uint32_t *size = sizes[random_next(random) % COUNT_OF(sizes)];

    spec->hosts = size[0];
    spec->gpus = size[1];
    spec->nics = random_next(random) % 2 ? spec->gpus : 1;
    spec->stages = spec->hosts >= 4 && random_next(random) % 2 ? 4 : 2;
}

struct model_spec jobs_draw(uint32_t seed)
{
    struct random random = {random_mix(seed, 0)};
    struct model_spec spec = {.name = "job", .shape = seed % MODEL_SHAPES, .has_hiccups = true};

    spec.seed = random_next(&random);
    draw_size(&spec, &random);
    spec.iteration_ns = seconds_between(&random, 0.2, 20);
    spec.network_share = between(&random, 0.05, 0.4);
    spec.overlaps = random_next(&random) % 2;
    spec.runs_ahead = random_next(&random) % 2;
    spec.jitter = between(&random, 0.01, 0.05);
    spec.speed_spread = between(&random, 0.01, 0.02);
    spec.stage_spread = between(&random, 0.05, 0.2);
    spec.compile_ns = seconds_between(&random, 10, 120);
    spec.break_interval_ns = 600 * SECOND_NS;
    spec.lifetime_ns = 3600 * SECOND_NS;
    return spec;
}

struct model_cluster *jobs_create_cluster(const struct model_spec *spec)
{
    reviews = (struct reviews){0};
    return model_cluster_create(&(struct model_cluster_options){
        .hosts = spec->hosts, .seed = spec->seed, .tick_ns = JOBS_TICK_NS, .skips_encoding = true});
}

struct text jobs_describe(const struct model_spec *spec)
{
    static const char *const shapes[MODEL_SHAPES] = {"data", "sharded", "pipeline", "expert"};

    return text_format(
        "%s%s, %ux%u, %.1f s, jitter %.1f%%%s%s", shapes[spec->shape],
        spec->shape == MODEL_PIPELINE ? text_format(" of %u", spec->stages).text : "", spec->hosts,
        spec->gpus, clock_seconds(spec->iteration_ns), 100 * spec->jitter,
        spec->overlaps ? ", overlaps" : "", spec->runs_ahead ? ", runs ahead" : "");
}
