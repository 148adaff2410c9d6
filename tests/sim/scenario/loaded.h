// A scenario made through the front door, and views of it that are easy to compare.
#pragma once

#include "tests/support/samples.h"

#include <map>

extern "C" {
#include "sim/import/import.h"
#include "sim/scenario/write.h"
}

using testing::HasSubstr;

// By name.
using Files = std::map<std::string, std::string>;

struct LoadedScenario {
    explicit LoadedScenario(const std::string &text, import_options options = {})
    {
        const Scratch scratch;

        load(scratch.write("f", text), options);
    }
    // From a folder of them.
    explicit LoadedScenario(const Files &files)
    {
        const Scratch scratch;

        for (const auto &[name, text] : files)
            scratch.write(name, text);
        load(scratch.path(), {});
    }
    void load(std::string path, const import_options &options)
    {
        char *paths[] = {path.data()};
        struct error failure;

        if (!import_load(&scenario, paths, 1, &options, &failure))
            error = replace_all(failure.text, path, "f");
    }
    ~LoadedScenario()
    {
        scenario_clear(&scenario);
    }
    LoadedScenario(const LoadedScenario &) = delete;

    // Without the notes.
    std::string yaml() const
    {
        struct scenario bare = scenario;
        char *text = nullptr;
        size_t length;
        FILE *stream = open_memstream(&text, &length);

        bare.notes = {};
        EXPECT_TRUE(scenario_write(&bare, nullptr, nullptr, stream));
        fclose(stream);
        return std::unique_ptr<char, decltype(&free)>(text, free).get();
    }

    std::string notes() const
    {
        std::string text;

        for (size_t i = 0; i < scenario.notes.count; i++)
            text += scenario.notes.lines[i] + std::string("\n");
        return text;
    }

    // Those of the only job on one line, or the error.
    std::string steps() const
    {
        if (!error.empty())
            return error;

        const std::string text = yaml();
        std::istringstream words(text.substr(text.find("steps:") + 6));
        std::string line;

        for (std::string word; words >> word;)
            line += word == "-" ? "" : (line.empty() ? "" : " ") + word;
        return line;
    }

    // Of the first job's first collective, by names such as "h0.1>h2.1".
    std::map<std::string, double> shares() const
    {
        std::map<std::string, double> result;

        EXPECT_EQ(error, "");
        for (size_t i = 0; error.empty() && i < scenario.jobs[0].traffic[0].flow_count; i++) {
            const struct connection &flow = scenario.jobs[0].traffic[0].flows[i];

            result[end(flow.from, flow.from_nic) + ">" + end(flow.to, flow.to_nic)] = flow.share;
        }
        return result;
    }

    std::string end(uint32_t host, uint16_t nic) const
    {
        return scenario.fabric.nodes[host].name + (nic ? "." + std::to_string(nic) : "");
    }

    struct scenario scenario = {};
    std::string error;
};
