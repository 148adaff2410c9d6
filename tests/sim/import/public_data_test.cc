// Real files against expected.tsv beside them, whose facts another program worked out.
#include "tests/sim/scenario/loaded.h"

#include <fstream>

using Facts = std::map<std::string, double>;

// By file, for those whose path starts so.
static std::map<std::string, Facts> expected_facts(const std::string &start)
{
    std::ifstream table(public_file("expected.tsv"));
    std::map<std::string, Facts> files;

    for (std::string file, fact, value;
         getline(table, file, '\t') && getline(table, fact, '\t') && getline(table, value);) {
        if (file.starts_with(start))
            files[file][fact] = atof(value.c_str());
    }
    EXPECT_FALSE(files.empty());
    return files;
}

static Json inspect(const std::string &path)
{
    const Outcome outcome = run({kTactus, "inspect", path, "--json"});

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json(outcome.out);
}

// Sums facts such as "count.ALLTOALL_EP" by our name for the collective.
static Facts by_kind(const Facts &facts, const std::string &prefix)
{
    Facts sums;

    for (const auto &[fact, value] : facts) {
        std::string name;

        for (const char letter : fact.starts_with(prefix) ? fact.substr(prefix.size()) : "")
            name += letter == '_' ? "" : std::string(1, tolower(letter));
        for (const char *kind :
             {"allreduce", "allgather", "reducescatter", "alltoall", "broadcast"}) {
            if (name.starts_with(kind))
                sums[kind] += value;
        }
        if (name == "commsend")
            sums["sendrecv"] += value;
    }
    return sums;
}

static void expect_collectives(const std::string &path, const Facts &counts, const Facts &bytes,
                               double copies = 1)
{
    const Json found = inspect(path)["collectives"];

    SCOPED_TRACE(path);
    EXPECT_FALSE(counts.empty());
    for (enum collective_kind kind = {}; kind < COLLECTIVE_KINDS;
         kind = collective_kind(kind + 1)) {
        const std::string name = collective_name(kind);

        ASSERT_EQ(found[name].exists(), counts.contains(name)) << name;
        if (!counts.contains(name))
            continue;
        EXPECT_EQ(found[name]["count"].number(), counts.at(name) / copies) << name;
        EXPECT_EQ(found[name]["bytes"].number(), bytes.at(name) / copies) << name;
    }
}

TEST(PublicData, TopologiesGiveTheirCountsAlsoAsWindowsSavesThem)
{
    SKIP_WITHOUT_PUBLIC_DATA();

    const Scratch scratch;
    auto files = expected_facts("topology/");
    Facts pods = expected_facts("lingjun/").at("lingjun/topo.csv");

    files["lingjun/topo.csv"] = {{"hosts", pods["hosts"]},
                                 {"switches", pods["dsw"] + pods["pods"] + pods["tors"]},
                                 {"switch_links", pods["pods"] + pods["tors"]}};
    for (const auto &[file, facts] : files) {
        const std::string text = read_file(public_file(file));
        const std::string saved =
            file.ends_with("csv") ? "Hosts;;;\n" + replace_all(text, ",", ";") : text;

        for (const std::string &path :
             {public_file(file), scratch.write("f", as_windows_saves(saved))}) {
            const Json found = inspect(path);

            for (const auto &[fact, value] : facts) {
                const std::string key = fact == "switch_switch_links" ? "switch_links" : fact;

                if (key == "switches" || found[key].exists()) {
                    EXPECT_EQ(found[key].number(), value) << file << " " << key;
                }
            }
        }
    }
}

TEST(PublicData, KinetoTracesGiveTheirCountsAndBytes)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    for (const auto &[file, facts] : expected_facts("kineto/")) {
        const Facts bytes = by_kind(facts, "param_comms.in_bytes.");

        expect_collectives(public_file(file), by_kind(facts, "annotation.count."),
                           bytes.empty() ? by_kind(facts, "annotation.in_bytes.") : bytes);
    }
}

TEST(PublicData, KinetoTracesSimulatedAloneGiveTheirStepTimes)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    for (const auto &[file, facts] : expected_facts("kineto/")) {
        const Json result(
            run({kTactus, "sim", public_file(file), "--policy", "fair", "--json"}).out);

        EXPECT_NEAR(result["runs"][0]["jobs"][0]["iteration_s"].number() /
                        inspect(public_file(file))["iteration_s"].number(),
                    1, 0.1)
            << file;
    }
}

TEST(PublicData, StepsThatDifferOnlyInSizesAreEachAnIteration)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    EXPECT_NEAR(
        inspect(public_file("kineto/hta-128rank-sampled-rank0.json.gz"))["iteration_s"].number(),
        0.6073, 1e-4);
}

TEST(PublicData, NcclLogsCountACollectiveOnceForAllRanksEvenWhenMangled)
{
    SKIP_WITHOUT_PUBLIC_DATA();

    const Scratch scratch;

    for (const auto &[file, facts] : expected_facts("nccl-log/")) {
        const std::string text = read_file(public_file(file));
        const std::string cut = text.substr(0, text.rfind(": opCount") + 60);

        for (const std::string &variant :
             {text,
              as_windows_saves(replace_all(cut, "\n", "\n\033[32m 5%|# |\033[0m\r[rank0]: "))})
            expect_collectives(scratch.write("log", variant), by_kind(facts, "count."),
                               by_kind(facts, "count_bytes."), facts.at("comm_handles"));
    }
}

TEST(PublicData, ChakraAndAicbGiveTheirCountsAndBytes)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    for (const auto &[file, facts] : expected_facts("chakra/"))
        expect_collectives(public_file(file), by_kind(facts, "count."),
                           by_kind(facts, "comm_size."));
    for (const auto &[file, facts] : expected_facts("aicb/"))
        expect_collectives(public_file(file), by_kind(facts, "count."), by_kind(facts, "bytes."));
}

TEST(PublicData, TheCoflowTraceGivesItsCountsAndBytes)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    for (const auto &[file, facts] : expected_facts("coflow/FB")) {
        const Json found = inspect(public_file(file));

        for (const char *key : {"ports", "coflows", "flows"})
            EXPECT_EQ(found[key].number(), facts.at(key)) << key;
        EXPECT_EQ(found["collectives"]["alltoall"]["bytes"].number(),
                  facts.at("total_mb") * 0x1p20);
    }
}
