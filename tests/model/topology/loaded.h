// A fabric read from text.
#pragma once

#include "tests/support/samples.h"

extern "C" {
#include "model/topology/topology.h"
}

inline topology_options with_nics(const char *nics, uint32_t rails = 0)
{
    topology_options options = {.rails = rails};
    struct error error;

    EXPECT_TRUE(nic_spec_parse(&options.nics, nics, &error)) << error.text;
    return options;
}

struct LoadedFabric {
    explicit LoadedFabric(const std::string &text, topology_options options = {})
    {
        const Scratch scratch;
        struct notes notes = {};
        struct topology topology = {.fabric = &fabric, .notes = &notes, .options = options};
        struct error failure;

        if (!topology_load(&topology, scratch.write("f", text).c_str(), &failure))
            error = replace_all(failure.text, scratch.path("f"), "f");
        counts = {topology.counts.hosts, topology.counts.switches, topology.counts.links};
        for (size_t i = 0; i < notes.count; i++)
            said += std::string(notes.lines[i]) + "\n";
        notes_clear(&notes);
    }
    ~LoadedFabric()
    {
        fabric_clear(&fabric);
    }
    LoadedFabric(const LoadedFabric &) = delete;

    uint32_t node(const char *name) const
    {
        return fabric_find(&fabric, name);
    }
    // -1 where there is no such link.
    double gbps(const char *name) const
    {
        const uint32_t link = fabric_find_link(&fabric, name);

        return link == FABRIC_NONE ? -1 : fabric.links[link].capacity_bps / 1e9;
    }

    struct fabric fabric = {};
    std::vector<size_t> counts; // hosts, switches, links
    std::string error;
    std::string said;
};
