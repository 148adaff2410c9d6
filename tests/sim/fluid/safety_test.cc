// Measurement overrules the model: in closed loop, with a scheduler that can be asked and
// overheard.
#include "tests/sim/fluid/simulated.h"

#include "tests/support/samples.h"

#include <msgpack.h>
#include <span>
#include <sstream>

extern "C" {
#include "sim/control/real.h"
#include "sim/control/site.h"
}

namespace safety_test
{

using testing::HasSubstr;

struct SeenJob {
    double measured;
    double measured_ci95;
    double expected;
    bypass_reason bypass;
};

// What the status said at one time.
struct Seen {
    double at_s;
    double measured;
    double expected;
    std::vector<SeenJob> jobs;
    std::map<std::string, status_link> links;
    std::string faults;
};

// Runs a scenario under the real control, and asks for the status twice a second.
class Watched : public Simulated
{
public:
    explicit Watched(const std::string &yaml, mode mode = MODE_ACTIVE)
        : Simulated(yaml), mode_(mode)
    {
        options.control = &real_control;
        options.telemetry = TELEMETRY_COUNTERS;
        options.hooks = &hooks_;
        log_.stream = open_memstream(&logged_, &logged_bytes_);
    }
    ~Watched()
    {
        fclose(log_.stream);
        free(logged_);
        msgpack_zone_free(zone_);
    }

    std::string logged()
    {
        fflush(log_.stream);
        return logged_;
    }

    std::vector<Seen> seen;

private:
    static bool begin(void *context, site *started)
    {
        auto *self = static_cast<Watched *>(context);
        error problem;

        self->site_ = started;
        site_scheduler_kill(&started->schedulers[0]);
        started->schedulers[0].options.mode = self->mode_;
        started->schedulers[0].options.log = &self->log_;
        return site_start_scheduler(started, 0, &problem);
    }

    static bool check(void *context, error *)
    {
        auto *self = static_cast<Watched *>(context);
        const double now_s = clock_seconds(self->site_->lan.events->now_ns);

        if (self->seen.empty() || now_s > self->seen.back().at_s + 0.5)
            self->ask(now_s);
        return true;
    }

    void ask(double now_s)
    {
        const status told = scheduler_describe(site_->schedulers[0].cluster, zone_).as.status;
        Seen &entry = seen.emplace_back(
            Seen{now_s, status_saving(told.measured_ratio), status_saving(told.expected_ratio)});

        entry.jobs.resize(told.job_count);
        for (const status_job &job : std::span(told.jobs, told.job_count))
            entry.jobs.at(std::stoul(job.name) %
                          told.job_count) = {status_saving(job.measured_ratio), job.measured_ci95,
                                             status_saving(job.expected_ratio), job.bypass};
        for (const status_link &link : std::span(told.links, told.link_count))
            entry.links[link.name] = link;
        for (const status_fault &fault :
             std::span(told.telemetry_faults, told.telemetry_fault_count))
            entry.faults +=
                telemetry_fault_code(fault.kind) + std::string(": ") + fault.text + "\n";
        msgpack_zone_clear(zone_);
    }

    mode mode_;
    site *site_ = nullptr;
    msgpack_zone *zone_ = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct log log_ = {};
    char *logged_ = nullptr;
    size_t logged_bytes_ = 0;
    const site_hooks hooks_ = {1,
                               this,
                               begin,
                               [](void *, trip *, const message *) {},
                               [](void *, const trip *, message *) {},
                               check};
};

std::string pair_of(const std::string &first, const std::string &second, int seconds,
                    const std::string &fabric = kTwoLeaves)
{
    return fabric + "duration: " + std::to_string(seconds) + "s\njobs:\n" +
           "  - {name: a, hosts: [h0, h3], " + first + "}\n  - {name: b, hosts: [h1, h4], " +
           second + "}\n";
}

const std::string kBusy = "jitter: 5%, steps: [{compute: 20ms}, {allreduce: 100MB}]";
const std::string kEven = "jitter: 5%, steps: [{compute: 100ms}, {allreduce: 100MB}]";

const std::string kHidden =
    "jitter: 5%, steps: [{allgather: 100MB, async: w}, {compute: 250ms}, {wait: w}]";

std::vector<double> over_fair(Simulated &run, const policy *policy)
{
    std::vector<double> ratios = run.under(policy).iteration_ms();
    const setting before = run.options;

    run.options = {.seed = before.seed};

    const std::vector<double> fair = run.under("fair").iteration_ms();

    run.options = before;
    for (size_t i = 0; i < ratios.size(); i++)
        ratios[i] /= fair[i];
    return ratios;
}

const policy *tactus()
{
    error unused;

    return policy_find("tactus", &unused);
}

// It holds back a job of two GPUs, and its model says that every job gains.
policy harmful(bool is_checked)
{
    return {.name = "harmful",
            .is_checked = is_checked,
            .decide = [](void *, const policy_group *group) {
                for (policy_job *job : std::span(group->jobs, group->job_count))
                    job->expected_loss = -1;
                for (policy_communicator *each : std::span(group->running, group->running_count))
                    each->speed = each->standing_speed = each->job->gpus == 2 ? 0.15 : ORDER_FREE;
                return NEVER_NS;
            }};
}

TEST(SafetyCheck, StopsAPolicyThatHarmsOneJobWhateverItsModelSays)
{
    const std::string yaml = pair_of("gpus_per_host: 8, " + kBusy, kBusy, 300);
    const policy unchecked = harmful(false);
    const policy checked = harmful(true);
    Simulated run(yaml);

    EXPECT_GT(over_fair(run, &unchecked)[1], 2);
    EXPECT_LT(over_fair(run, &checked)[1], 1.05);
}

TEST(SafetyCheck, BacksOffWithinAFewIterationsAndThenForEverLonger)
{
    const policy checked = harmful(true);
    Watched run(pair_of("gpus_per_host: 8, " + kBusy, kBusy, 300));
    std::vector<double> began_s, lengths_s;
    bool was_off = false;

    run.under(&checked);
    for (const Seen &seen : run.seen) {
        const bool is_off = seen.jobs.size() == 2 && seen.jobs[1].bypass == BYPASS_MEASURED_HARM;

        if (is_off && !was_off)
            began_s.push_back(seen.at_s);
        if (was_off && !is_off)
            lengths_s.push_back(seen.at_s - began_s.back());
        was_off = is_off;
    }
    ASSERT_GE(lengths_s.size(), 2U);
    EXPECT_LT(began_s[0], 12);
    EXPECT_GT(lengths_s[1], 2 * lengths_s[0]);
    EXPECT_LT(run.seen.back().jobs[1].measured + run.seen.back().jobs[1].measured_ci95, -0.5);
}

// The times at which nothing was held for a whole iteration are spells.
std::vector<double> spells_s(uint64_t seed)
{
    struct Gaps {
        double last_s = 0;
        std::vector<double> began_s;
    } gaps;
    const observer watcher = {
        [](void *context, const span *each) {
            auto *gaps = static_cast<Gaps *>(context);

            if (each->kind != SPAN_HELD)
                return;
            if (gaps->last_s > 0 && clock_seconds(each->begin_ns) > gaps->last_s + 0.35)
                gaps->began_s.push_back(gaps->last_s);
            gaps->last_s = std::max(gaps->last_s, clock_seconds(each->end_ns));
        },
        &gaps};
    const std::string job = "steps: [{compute: 40ms}, {allreduce: 50MB}]";
    Simulated run(pair_of(job, job, 400));

    run.options.observer = &watcher;
    run.options.seed = seed;
    run.under("tactus");
    return gaps.began_s;
}

TEST(SafetyCheck, SpellsComeAtRandomAndGrowRareWhileAllIsWell)
{
    const std::vector<double> at_s = spells_s(1);

    ASSERT_GE(at_s.size(), 4U);
    EXPECT_LT(at_s[0], 5);
    EXPECT_GT(at_s.back() - at_s[at_s.size() - 2], 20);
    EXPECT_LT(at_s.size(), 16U);
    EXPECT_GT(std::abs(spells_s(2).at(3) - at_s[3]), 0.5);
}

TEST(SafetyCheck, ShowsEachJobsGainWithoutCounters)
{
    // A job gains at once, and for as long as orders last, beside one whose traffic is hidden.
    Watched run(pair_of("gpus_per_host: 8, " + kEven, kHidden, 120));

    run.options.telemetry = TELEMETRY_NONE;

    const std::vector<double> ratios = over_fair(run, tactus());
    const Seen &last = run.seen.back();

    ASSERT_LT(ratios[0], 0.97);
    for (size_t job = 0; job < 2; job++)
        EXPECT_NEAR(last.jobs[job].measured, 1 - ratios[job], last.jobs[job].measured_ci95) << job;
    EXPECT_NEAR(last.measured, (8 * last.jobs[0].measured + last.jobs[1].measured) / 9, 1e-9);
    EXPECT_TRUE(std::isnan(last.expected));
}

TEST(ShadowMode, PredictsEachJobsGainAndTheClusters)
{
    const std::string steady = replace_all(kEven, "5%", "1%");
    const std::string third = "  - {name: c, hosts: [h2, h5], " + kEven + "}\n";

    for (const std::string &yaml :
         {pair_of(steady, steady, 90), pair_of("gpus_per_host: 8, " + kEven, kBusy, 90) + third,
          pair_of("gpus_per_host: 8, " + kBusy, kHidden, 90)}) {
        Watched shadowed(yaml, MODE_SHADOW);
        Simulated paced(yaml);
        const std::vector<double> ratios = over_fair(paced, tactus());
        double gpus = 0, saved = 0;

        shadowed.under("tactus");

        const Seen &last = shadowed.seen.back();

        EXPECT_THAT(shadowed.held_ms(), testing::Each(0));
        for (size_t job = 0; job < ratios.size(); job++) {
            EXPECT_NEAR(last.jobs[job].expected, 1 - ratios[job], 0.04) << yaml << job;
            EXPECT_TRUE(std::isnan(last.jobs[job].measured));
            gpus += paced.job(job).gpus;
            saved += paced.job(job).gpus * (1 - ratios[job]);
        }
        EXPECT_NEAR(last.expected, saved / gpus, 0.03) << yaml;
    }
}

TEST(Slack, HiddenTrafficYieldsAtNoCostToItsJob)
{
    Simulated run(pair_of("gpus_per_host: 4, " + kEven, "gpus_per_host: 8, " + kHidden, 120));
    const std::vector<double> ratios = over_fair(run, tactus());

    EXPECT_LT(ratios[0], 0.96);
    EXPECT_LT(ratios[1], 1.01);
}

const std::string kWideUplink = "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, "
                                "host_link: 8Gbps, spine_link: 16Gbps}\n";

TEST(Capacity, ALinkThatCarriesMoreThanItIsSaidToIsRaisedAndNamed)
{
    for (const telemetry told : {TELEMETRY_COUNTERS, TELEMETRY_NONE}) {
        Watched run(pair_of(kBusy, kEven, 10, kWideUplink));

        run.options.telemetry = told;
        run.tell_scheduler(replace_all(kWideUplink, "16Gbps", "4Gbps"));
        EXPECT_THAT(over_fair(run, tactus()), testing::Each(testing::Lt(1.005)));
        EXPECT_THAT(run.seen.back().faults,
                    testing::ContainsRegex(
                        "link_understated: link leaf0:spine0 is reported to have carried .*, "
                        "though it is said to have 4Gbps; correct --uplinks"));
        EXPECT_THAT(run.logged(), HasSubstr("link leaf0:spine0 is reported to have carried"));
        EXPECT_GT(run.seen.back().links.at("leaf0:spine0").capacity_bps, 8e9);
    }
}

TEST(Capacity, NoJobIsHeldForALinkThatNeverHeldOneBack)
{
    Watched run(pair_of(kEven, kBusy, 10, kWideUplink));

    run.tell_scheduler(replace_all(kWideUplink, "16Gbps", "12Gbps"));
    EXPECT_THAT(run.under("tactus").held_ms(), testing::Each(0));
    EXPECT_EQ(run.seen.back().jobs[0].bypass, BYPASS_CAPACITY_UNCONFIRMED);
}

TEST(Capacity, ALinkThatIsSlowFromTheStartIsFoundUnderJobsInExactLockstep)
{
    const std::string job = "steps: [{compute: 200ms}, {allreduce: 100MB}]";
    Watched run(pair_of(job, job, 20, kWideUplink) +
                "disturbances: [{link: \"leaf0:spine0\", capacity: 50%}]\n");

    EXPECT_THAT(over_fair(run, tactus()), testing::Each(testing::Lt(0.85)));

    const status_link &link = run.seen.at(12).links.at("leaf0:spine0");

    EXPECT_NEAR(link.capacity_bps, 8e9, 1e9);
    EXPECT_EQ(link.nominal_bps, 16e9);
}

TEST(Capacity, SlowHostsAreNotCalledADegradedLink)
{
    // Each job's own NICs slow down together, which looks at first just like a slow uplink.
    Watched run(pair_of(kEven, kBusy, 30, kWideUplink) +
                "disturbances:\n  - {at: 5s, link: \"h0:leaf0\", capacity: 40%}\n"
                "  - {at: 5s, link: \"h1:leaf0\", capacity: 40%}\n");
    bool was_suspected = false;

    EXPECT_THAT(over_fair(run, tactus()), testing::Each(testing::Lt(1.05)));
    for (const Seen &seen : run.seen) {
        was_suspected |= seen.links.at("leaf0:spine0").is_estimated;
        EXPECT_EQ(seen.links.at("leaf0:spine0").nominal_bps, 0) << seen.at_s;
    }
    EXPECT_TRUE(was_suspected);
}

TEST(AwaitedTransfer, IsNotHeldForItsDeadline)
{
    for (const std::string access :
         {"read: 100MB, from: h2, prefetch: 0", "write: 2GB, to: h2, every: 10, by: 10min"}) {
        const std::string job =
            "jitter: 5%, steps: [{" + access + "}, {compute: 200ms}, {allreduce: 10MB}]";
        Simulated run(pair_of(job, "gpus_per_host: 8, " + kBusy, 120));

        EXPECT_LT(over_fair(run, unchecked_tactus())[0], 1.06) << access;
    }
}

// Each job is on two neighbouring leaves of a ring, so all are in one group.
TEST(LargeGroup, MovesInStepsAndStillSavesTime)
{
    constexpr int kJobs = 100;
    std::string yaml = "fabric:\n  leaf_spine: {leaves: 100, hosts_per_leaf: 2, spines: 1, "
                       "host_link: 8Gbps, spine_link: 8Gbps}\nduration: 10s\njobs:\n";
    static std::vector<int64_t> decided_ns;
    policy watched = *tactus();

    for (int i = 0; i < kJobs; i++)
        yaml += "  - {name: j" + std::to_string(i) + ", hosts: [h" + std::to_string(2 * i + 1) +
                ", h" + std::to_string((2 * i + 2) % (2 * kJobs)) + "], " + kEven + "}\n";
    watched.decide = [](void *state, const policy_group *group) {
        if (group->job_count == kJobs && group->now_ns > 5 * SECOND_NS)
            decided_ns.push_back(group->now_ns);
        return tactus()->decide(state, group);
    };

    Simulated run(yaml);
    const std::vector<double> ratios = over_fair(run, &watched);

    EXPECT_THAT(ratios, testing::Each(testing::Lt(0.95)));
    ASSERT_GT(decided_ns.size(), 1000U);
    for (size_t i = 1; i < decided_ns.size(); i++)
        ASSERT_GE(decided_ns[i] - decided_ns[i - 1], 400 * MICROSECOND_NS);
}

Json against_fair(std::vector<std::string> arguments)
{
    arguments.insert(arguments.begin(), {kTactus, "sim", "--json"});

    const Outcome outcome = run(arguments);

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json(outcome.out)["runs"];
}

TEST(Harm, NoneComesOfTheKnownCases)
{
    for (const std::string name :
         {"checkpoint-by", "hidden-traffic", "pipeline-async", "slow-leaf-uplinks", "slow-nic"}) {
        const Json result = against_fair({TACTUS_SOURCE_DIR "/traces/harm/" + name + ".yaml",
                                          "--control", "real", "--duration", "100s"})[1];

        EXPECT_GT(result["gpu_hours_saved"].number(), -0.01) << name;
        EXPECT_LT(result["worst_job_ratio"].number(), 1.05) << name;
    }
}

TEST(Harm, NoneComesOfAFewMadeUpClusters)
{
    const Scratch scratch;
    double saved = 0;

    for (int seed = 1; seed <= 30; seed++) {
        std::istringstream lines(run({TACTUS_SOURCE_DIR "/scripts/generate-cluster",
                                      std::to_string(seed), scratch.path()})
                                     .out);
        std::vector<std::string> arguments;

        for (std::string line; std::getline(lines, line);)
            arguments.push_back(line);

        const Json runs = against_fair(arguments);

        saved += runs[1]["gpu_hours_saved"].number();
        EXPECT_GT(runs[1]["gpu_hours_saved"].number(), -0.01) << seed;
        for (size_t job = 0; job < runs[0]["jobs"].size(); job++) {
            const Json fair = runs[0]["jobs"][job];

            EXPECT_TRUE(fair["iterations"].number() < 50 ||
                        runs[1]["jobs"][job]["iteration_s"].number() <
                            1.1 * fair["iteration_s"].number())
                << seed << ", " << fair["name"].string();
        }
    }
    EXPECT_GT(saved, 0.05);
}

} // namespace safety_test
