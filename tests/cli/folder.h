// Runs `tactus` from a shell, in a folder with an input of each kind.
#pragma once

#include "tests/support/samples.h"

class InFolder : public testing::Test
{
protected:
    InFolder()
    {
        scratch_.write("a.json", read_file(sample("kineto/new.json")));
        scratch_.write("recording",
                       read_file(TACTUS_SOURCE_DIR "/tests/formats/recording-1/demo.rec"));
        scratch_.write("coflows", read_file(sample("coflow/three-ports.txt")));
        scratch_.write("moe.txt", read_file(sample("aicb/moe.txt")));
        scratch_.write("topology.conf", "SwitchName=l0 Nodes=h[0-3]\nSwitchName=l1 Nodes=h[4-7]\n"
                                        "SwitchName=top Switches=l[0-1]\n");
        scratch_.write("jobs.yaml", "fabric: {file: topology.conf}\nduration: 1s\n"
                                    "jobs: [{name: a, hosts: [h0, h4], trace: a.json}]\n");
    }

    Outcome shell(const std::string &line) const
    {
        return run({"sh", "-c", "cd \"$1\" && PATH=\"${0%/*}:$PATH\" && " + line, kTactus,
                    scratch_.path()});
    }

    std::string content(const std::string &name) const
    {
        return read_file(scratch_.path(name));
    }

    Scratch scratch_;
};
