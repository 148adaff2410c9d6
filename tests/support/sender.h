// Plays the plugin's part on a page: one process with one rank.
#pragma once

#include "tests/support/support.h"

#include <unistd.h>

extern "C" {
#include "common/base/collective.h"
#include "common/base/random.h"
#include "common/gate/page.h"
}

class Sender
{
public:
    Sender(const std::string &job, uint32_t rank, uint32_t size, uint64_t communicator = 1)
    {
        struct error error;

        page = page_create(job.c_str(), &fd, &error);
        if (!page)
            throw std::runtime_error(error.text);
        offer_nics({"eth0"});
        page->receive_nics = 1;
        slot = page_open_slot(page, communicator, rank, size, 0);
    }

    ~Sender()
    {
        page_unmap(page);
        close(fd);
    }

    Sender(const Sender &) = delete;

    // To be called before an agent has seen the page.
    void offer_nics(const std::vector<std::string> &names, uint64_t speed_bps = 1000000000)
    {
        page->nic_count = 0;
        for (const std::string &name : names) {
            page_nic &nic = page->nics[page->nic_count++];

            nic = {.speed_bps = speed_bps};
            name_copy(nic.name, name.c_str());
        }
    }

    // It will send `share` times the collective's size to the peer.
    void ready(uint64_t bytes, uint32_t peer, int64_t now_ns, double share = 1,
               collective_kind kind = COLLECTIVE_ALLREDUCE)
    {
        // Ids come in no order.
        id = random_mix(kind == COLLECTIVE_SENDRECV ? ~++sends : ++collectives, 0);
        unsent_bytes = uint64_t(share * double(bytes));

        const page_event events[] = {
            {PAGE_READY, uint8_t(kind), 0, uint8_t(bypass), {0}, {id}, bytes, {now_ns}},
            {PAGE_SEND, uint8_t(kind), 0, 0, {peer}, {nics}, unsent_bytes, {0}},
        };
        count(bytes);
        page_publish(slot, events, 2);
    }

    void send(uint64_t bytes)
    {
        add_as_sole_writer(&slot->counters.sent_bytes, bytes);
        unsent_bytes -= bytes;
    }

    void done(int64_t now_ns)
    {
        const page_event event = {.type = PAGE_DONE, .id = id, .time_ns = now_ns};

        send(unsent_bytes);
        page_publish(slot, &event, 1);
    }

    // All that a small collective leaves.
    void count(uint64_t bytes)
    {
        add_as_sole_writer(&slot->counters.collectives, 1);
        add_as_sole_writer(&slot->counters.collective_bytes, bytes);
    }

    // What its progress keeps of any collective.
    void launch(uint64_t bytes, int64_t now_ns)
    {
        page_progress &progress = slot->progress;

        progress.launches[progress.launch_count % PAGE_LAUNCHES] = {
            now_ns, launch_shape(COLLECTIVE_ALLREDUCE, bytes)};
        store_release(&progress.launch_count, progress.launch_count + 1);
    }

    // 0 where it runs free.
    double rate_bps(int64_t now_ns) const
    {
        return double(gate_rate_bps(&slot->gate, id, now_ns));
    }

    double next_rate_bps(int64_t now_ns) const
    {
        return double(gate_rate_bps(&slot->gate, GATE_NO_COLLECTIVE, now_ns));
    }

    double limit_bps(int64_t now_ns) const
    {
        return double(gate_rate_bps(&page->limit, 1, now_ns));
    }

    struct page *page;
    struct page_slot *slot;
    int fd;
    uint64_t nics = 1; // that it sends from
    bypass_reason bypass = BYPASS_NONE;
    uint64_t collectives = 0;
    uint64_t sends = 0;
    uint64_t id = 0;
    uint64_t unsent_bytes = 0;
};
