// Connections over one of our transports, linked into the test and polled at both ends by one
// thread. No plugin is loaded: tests/plugin/rig does that.
#pragma once

#include "tests/support/support.h"

#include <array>
#include <list>

extern "C" {
#include "plugin/transport/transport.h"
}

using Bytes = std::vector<unsigned char>;
using Handle = std::array<unsigned char, NCCL_HANDLE_BYTES>;

// Seeded bytes in which any shift or swap shows.
Bytes pattern(size_t size, uint64_t seed);

// As eventually(), but it sleeps only after many tries, since each try is what moves the bytes.
bool drive(const std::function<bool()> &step);

std::vector<int> open_descriptors();

// Starts each test with none of our or NCCL's variables set but NCCL_SOCKET_IFNAME=lo, and
// collects what is logged.
class TransportTest : public testing::Test
{
protected:
    void SetUp() override;
    void TearDown() override;

    static void set(const std::string &name, const std::string &value);
    // Adds a file to a sysfs of the test's own, which then replaces the real one.
    void set_sysfs(const std::string &path, const std::string &content);
    std::string sysfs_path(const std::string &path) const;

    nccl_result start(const transport &table);
    void stop();
    nccl_properties_v12 properties(int device = 0) const;
    static std::vector<std::string> warnings();

    const transport *table_ = nullptr;

private:
    Scratch sysfs_;
};

// One end of a connection. It owns the buffers of its requests, and closes as an abort would.
class End
{
public:
    struct Buffer {
        Bytes bytes;
        int tag = 0;
    };

    struct Request {
        void *handle = nullptr;
        std::vector<Bytes> buffers;
        std::vector<void *> memories;
        std::vector<int> sizes;
        bool done = false;

        // The bytes that `test` reported for a buffer.
        Bytes message(size_t index = 0) const;
    };

    End(const transport &table, bool is_sender);
    ~End();
    End(const End &) = delete;

    // Both only queue; poll() offers requests in order, each until the transport takes it.
    Request &send(Bytes bytes, int tag = 0);
    Request &receive(std::vector<Buffer> buffers, void *marker = nullptr);
    Request &receive(size_t size, int tag = 0);

    // Offers and tests every request once. The first failure stays in `result`.
    void poll();
    size_t in_flight() const;
    bool is_idle() const;
    void close();

    void *connection = nullptr;
    nccl_result result = NCCL_SUCCESS;
    int memory_type = NCCL_POINTER_HOST;

private:
    struct Posting : Request {
        std::vector<int> tags;
        void *marker;
    };

    Request &queue(std::vector<Buffer> buffers, void *marker);
    void offer(Posting &posting);
    void note(nccl_result outcome);

    const transport &table_;
    const bool is_sender_;
    std::list<Posting> postings_;
};

// A listener, and the two ends that meet through it.
class Link
{
public:
    // The listener is on device 0.
    explicit Link(const transport &table, int sending_device = 0);
    ~Link();

    // Each makes one call, and returns whether its end is ready or has failed.
    bool try_connect(int traffic_class = NCCL_UNSET);
    bool try_accept();
    // Connects, accepts, and closes the listener.
    bool establish(int traffic_class = NCCL_UNSET);
    void close_listener();

    bool drive_until(const std::function<bool()> &condition);
    // Until both ends are idle. False as soon as one fails.
    bool finish();

    Handle handle;
    End sender;
    End receiver;

private:
    const transport &table_;
    const int sending_device_;
    void *listener_ = nullptr;
};
