// The private network that a test's hosts are on. All that is in it goes when the object does.
#pragma once

#include "tests/support/support.h"

#include <deque>

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words &second)
{
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

class Network
{
public:
    // With no NICs, the hosts share one unshaped loopback. Otherwise each host has a namespace of
    // its own, with a veth of each name that sends at this rate. Those of one name share a switch.
    Network(int hosts, const Words &nics, int mbps);

    // Whether this machine lets its users make such a network.
    static bool is_possible();

    // What to put before a command to run it on the host.
    Words enter(int host) const;

private:
    // A process that keeps a namespace: the switches' first, then each host's.
    std::deque<Process> holders_;
};

// Makes rxe1 and rxe2, at the ends of a veth that carries this rate each way. Soft-RoCE works only
// in a machine's first namespace, so they are made there, and stay: it is for a throwaway machine.
void wire_soft_roce(int mbps);
