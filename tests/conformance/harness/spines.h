// Two Soft-RoCE devices with hashing switches between them, and a capture on each spine.
//
//   rxe3 - leaf0 = spine0..3 = leaf1 - rxe4
#pragma once

#include "tests/conformance/harness/network.h"

#include <atomic>
#include <map>
#include <set>
#include <thread>

inline constexpr int kSpines = 4;

// As wire_soft_roce(), it is for a throwaway machine. A second call does nothing.
void build_spines();

// Where packets with a collective's data went.
struct Sighting {
    std::string host; // that sent them
    int port;
    std::string spine; // its address

    auto operator<=>(const Sighting &) const = default;
};

void PrintTo(const Sighting &sighting, std::ostream *stream);

class Capture
{
public:
    Capture();
    ~Capture();
    Capture(const Capture &) = delete;

    // Ends the capture. A queue pair is known by its sender and its number at the receiver.
    std::map<std::pair<std::string, int>, std::set<Sighting>> by_queue_pair();

private:
    void read_packets();

    std::vector<int> sockets_; // by spine
    std::map<std::pair<std::string, int>, std::set<Sighting>> seen_;
    std::atomic<bool> is_over_ = false;
    std::thread reader_;
};
