#include "tests/conformance/harness/topology.h"

#include "testbed/emulator/emulator.h"

#include <sstream>

namespace
{

constexpr int kFirstSwitchBus = 0xc0;
constexpr int kFirstNicBus = 0xd0;

std::string pci_tag(int bus, const std::string &device_class)
{
    std::ostringstream tag;

    tag << "<pci busid=\"0000:" << std::hex << bus << ":00.0\" class=\"" << device_class
        << "\" link_speed=\"16 GT/s\" link_width=\"16\">\n";
    return tag.str();
}

} // namespace

std::string nccl_topology(int gpus, const Words &nics)
{
    std::ostringstream xml;

    xml << "<system version=\"1\">\n<cpu numaid=\"0\" affinity=\"ffffffff\" arch=\"x86_64\" "
           "vendor=\"GenuineIntel\" familyid=\"6\" modelid=\"143\">\n";
    for (int gpu = 0; gpu < gpus; gpu++) {
        xml << pci_tag(kFirstSwitchBus + gpu, "0x060400")
            << pci_tag(EMULATOR_FIRST_BUS + gpu, "0x030200") << "<gpu dev=\"" << gpu
            << "\" sm=\"90\" gdr=\"1\">\n"
            << "<nvlink target=\"0000:ff:00.0\" count=\"18\" tclass=\"0x068000\"/>\n</gpu></pci>\n";
        for (int nic = 0; nic < int(nics.size()); nic++) {
            if (nic * gpus / int(nics.size()) == gpu)
                xml << pci_tag(kFirstNicBus + nic, "0x020000") << "<nic><net name=\"" << nics[nic]
                    << "\" dev=\"" << nic
                    << "\" speed=\"100000\" port=\"0\" latency=\"0\" guid=\"0x" << nic
                    << "\" maxconn=\"65536\" gdr=\"1\"/></nic></pci>\n";
        }
        xml << "</pci>\n";
    }
    xml << "</cpu>\n</system>\n";
    return xml.str();
}
