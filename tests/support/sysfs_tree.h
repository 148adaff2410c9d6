// A folder that stands in for /sys.
#pragma once

#include "tests/support/support.h"

#include <filesystem>

class SysfsTree
{
public:
    // Whole or not at all, as the kernel's are.
    void set(const std::string &file, const std::string &text) const
    {
        scratch_.write("class/" + file + ".new", text + "\n");
        std::filesystem::rename(scratch_.path("class/" + file + ".new"),
                                scratch_.path("class/" + file));
    }

    void add_port(const std::string &device, const std::string &state = "4: ACTIVE") const
    {
        set_port(device, "state", state);
        set_port(device, "rate", "400 Gb/sec (4X NDR)");
        set_port(device, "counters/port_xmit_data", "0");
    }

    void set_port(const std::string &device, const std::string &file, const std::string &text) const
    {
        set("infiniband/" + device + "/ports/1/" + file, text);
    }

    void add_interface(const std::string &name, const char *state, const char *speed) const
    {
        set("net/" + name + "/operstate", state);
        set("net/" + name + "/speed", speed);
    }

    void make_virtual(const std::string &name) const
    {
        std::filesystem::create_directories(scratch_.path("devices/virtual/net"));
        std::filesystem::rename(scratch_.path("class/net/" + name),
                                scratch_.path("devices/virtual/net/" + name));
        std::filesystem::create_symlink("../../devices/virtual/net/" + name,
                                        scratch_.path("class/net/" + name));
    }

    const char *root() const
    {
        return root_.c_str();
    }

private:
    Scratch scratch_;
    std::string root_ = scratch_.path();
};
