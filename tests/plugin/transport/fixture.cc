#include "tests/plugin/transport/fixture.h"

#include "tests/plugin/rig/log.h"

#include <fcntl.h>
#include <filesystem>
#include <fstream>

extern "C" {
#include "common/base/random.h"
}

namespace
{

// Unused room in a receive buffer holds this, and must still hold it afterwards.
constexpr unsigned char kUntouched = 0xee;

void clear_settings()
{
    std::vector<std::string> names;
    for (char **entry = environ; *entry; entry++) {
        const std::string text = *entry;
        if (text.starts_with("NCCL_") || text.starts_with("TACTUS_"))
            names.push_back(text.substr(0, text.find('=')));
    }
    for (const std::string &name : names)
        unsetenv(name.c_str());
}

} // namespace

Bytes pattern(size_t size, uint64_t seed)
{
    Bytes bytes(size);
    unsigned char *data = bytes.data();
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        const uint64_t word = random_mix(seed, offset);
        memcpy(data + offset, &word, std::min(sizeof word, size - offset));
    }
    return bytes;
}

bool drive(const std::function<bool()> &step)
{
    return eventually([&] {
        for (int tries = 0; tries < 50; tries++) {
            if (step())
                return true;
        }
        return false;
    });
}

std::vector<int> open_descriptors()
{
    std::vector<int> descriptors;
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd"))
        descriptors.push_back(std::stoi(entry.path().filename()));
    // One of them was the folder itself.
    std::erase_if(descriptors, [](int fd) { return fcntl(fd, F_GETFD) < 0; });
    return descriptors;
}

void TransportTest::SetUp()
{
    clear_settings();
    set("NCCL_SOCKET_IFNAME", "lo");
    forget_log();
    logger_set(test_logger);
}

void TransportTest::TearDown()
{
    stop();
    clear_settings();
}

void TransportTest::set(const std::string &name, const std::string &value)
{
    setenv(name.c_str(), value.c_str(), 1);
}

void TransportTest::set_sysfs(const std::string &path, const std::string &content)
{
    const std::filesystem::path file = sysfs_.path(path);
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << content << '\n';
    set("TACTUS_SYSFS", sysfs_.path());
}

std::string TransportTest::sysfs_path(const std::string &path) const
{
    return std::filesystem::weakly_canonical(sysfs_.path(path));
}

nccl_result TransportTest::start(const transport &table)
{
    const transport_setup setup = {.traffic_class = NCCL_UNSET, .logger = test_logger};
    void *context = nullptr;

    stop();
    const nccl_result result = table.init(&context, &setup);
    if (result == NCCL_SUCCESS)
        table_ = &table;
    return result;
}

void TransportTest::stop()
{
    if (table_)
        table_->finalize(nullptr);
    table_ = nullptr;
}

nccl_properties_v12 TransportTest::properties(int device) const
{
    nccl_properties_v12 found = {};
    EXPECT_EQ(table_->get_properties(device, &found), NCCL_SUCCESS);
    return found;
}

std::vector<std::string> TransportTest::warnings()
{
    return logged(NCCL_LOG_WARN);
}

Bytes End::Request::message(size_t index) const
{
    const Bytes &buffer = buffers.at(index);
    const size_t size = sizes.at(index);
    if (size > buffer.size()) {
        ADD_FAILURE() << "the size reported is " << sizes[index];
        return {};
    }
    const Bytes rest(buffer.begin() + size, buffer.end());
    EXPECT_TRUE(rest == Bytes(rest.size(), kUntouched)) << "written past the message";
    return {buffer.begin(), buffer.begin() + size};
}

End::End(const transport &table, bool is_sender) : table_(table), is_sender_(is_sender)
{
}

End::~End()
{
    close();
}

void End::note(nccl_result outcome)
{
    if (result == NCCL_SUCCESS)
        result = outcome;
}

End::Request &End::queue(std::vector<Buffer> buffers, void *marker)
{
    Posting &posting = postings_.emplace_back();
    posting.marker = marker;
    posting.sizes.assign(buffers.size(), -1);
    for (Buffer &buffer : buffers) {
        // NCCL never registers an empty range, though it does send empty parts of one.
        buffer.bytes.reserve(1);
        Bytes &bytes = posting.buffers.emplace_back(std::move(buffer.bytes));
        posting.tags.push_back(buffer.tag);
        note(table_.io.register_memory(connection, bytes.data(), bytes.capacity(), memory_type,
                                       &posting.memories.emplace_back()));
    }
    return posting;
}

End::Request &End::send(Bytes bytes, int tag)
{
    // NCCL's slot holds a stale request, which the transport must overwrite.
    return queue({{std::move(bytes), tag}}, this);
}

End::Request &End::receive(std::vector<Buffer> buffers, void *marker)
{
    for (Buffer &buffer : buffers)
        buffer.bytes.assign(buffer.bytes.size(), kUntouched);
    return queue(std::move(buffers), marker);
}

End::Request &End::receive(size_t size, int tag)
{
    return receive({{Bytes(size), tag}});
}

void End::offer(Posting &posting)
{
    std::vector<void *> data;
    std::vector<size_t> sizes;
    for (Bytes &bytes : posting.buffers) {
        data.push_back(bytes.data());
        sizes.push_back(bytes.size());
    }

    posting.handle = posting.marker;
    if (is_sender_) {
        note(table_.io.isend(connection, data[0], sizes[0], posting.tags[0], posting.memories[0],
                             nullptr, &posting.handle));
    } else {
        note(table_.io.irecv(connection, data.size(), data.data(), sizes.data(),
                             posting.tags.data(), posting.memories.data(), nullptr,
                             &posting.handle));
    }
    if (posting.marker && posting.handle == posting.marker) {
        ADD_FAILURE() << "the request was not written";
        posting.handle = nullptr;
    }
}

void End::poll()
{
    if (!connection || result != NCCL_SUCCESS)
        return;

    // A refused send holds up only its own tag, as each rank has its own queue in NCCL.
    std::map<int, bool> refused;
    for (Posting &posting : postings_) {
        bool &is_refused = refused[is_sender_ ? posting.tags[0] : 0];
        if (!posting.handle && !is_refused) {
            offer(posting);
            is_refused = !posting.handle;
        }
    }
    for (Posting &posting : postings_) {
        int done = 0;
        if (posting.handle && !posting.done && result == NCCL_SUCCESS) {
            note(table_.io.test(posting.handle, &done, posting.sizes.data()));
            posting.done = done;
        }
    }
}

size_t End::in_flight() const
{
    return std::ranges::count_if(postings_, [](auto &each) { return each.handle && !each.done; });
}

bool End::is_idle() const
{
    return std::ranges::all_of(postings_, &Posting::done);
}

void End::close()
{
    if (!connection)
        return;
    for (Posting &posting : postings_) {
        for (void *memory : posting.memories)
            EXPECT_EQ(table_.io.deregister_memory(connection, memory), NCCL_SUCCESS);
    }
    EXPECT_EQ((is_sender_ ? table_.io.close_send : table_.io.close_receive)(connection),
              NCCL_SUCCESS);
    connection = nullptr;
}

Link::Link(const transport &table, int sending_device)
    : sender(table, true), receiver(table, false), table_(table), sending_device_(sending_device)
{
    handle.fill(kUntouched);
    EXPECT_EQ(table.listen(nullptr, 0, handle.data(), &listener_), NCCL_SUCCESS);
    EXPECT_NE(listener_, nullptr);
}

Link::~Link()
{
    close_listener();
}

bool Link::try_connect(int traffic_class)
{
    if (!sender.connection && sender.result == NCCL_SUCCESS) {
        sender.result = table_.connect(nullptr, sending_device_, traffic_class, handle.data(),
                                       &sender.connection, nullptr);
    }
    return sender.connection || sender.result != NCCL_SUCCESS;
}

bool Link::try_accept()
{
    if (!receiver.connection && receiver.result == NCCL_SUCCESS)
        receiver.result = table_.io.accept(listener_, &receiver.connection, nullptr);
    return receiver.connection || receiver.result != NCCL_SUCCESS;
}

bool Link::establish(int traffic_class)
{
    drive([&] {
        const bool connected = try_connect(traffic_class);
        const bool accepted = try_accept();
        return (connected && accepted) || sender.result != NCCL_SUCCESS;
    });
    close_listener();
    return sender.connection && receiver.connection;
}

void Link::close_listener()
{
    if (listener_) {
        EXPECT_EQ(table_.io.close_listen(listener_), NCCL_SUCCESS);
    }
    listener_ = nullptr;
}

bool Link::drive_until(const std::function<bool()> &condition)
{
    return drive([&] {
        receiver.poll();
        sender.poll();
        return condition();
    });
}

bool Link::finish()
{
    const auto failed = [&] { return sender.result || receiver.result; };
    return drive_until([&] { return failed() || (sender.is_idle() && receiver.is_idle()); }) &&
           !failed();
}
