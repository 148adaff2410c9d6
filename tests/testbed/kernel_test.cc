#include "tests/support/support.h"

extern "C" {
#include "testbed/standin/kernel.h"
}

// Kernels joined in a ring, with no network between them.
class Ring
{
public:
    static constexpr uint32_t kSlotWords = 16;

    Ring(collective_kind kind, uint32_t size, uint64_t block_words)
        : memory_(size, std::vector<uint64_t>(fifo_bytes(kSlotWords * 4) / 8))
    {
        for (uint32_t i = 0; i < size; i++) {
            after(i)->slot_words = kSlotWords;
            kernels.push_back({kind, size, i, 7, block_words, kSlotWords,
                               after((i + size - 1) % size), after(i)});
        }
    }

    fifo *after(uint32_t position)
    {
        return reinterpret_cast<fifo *>(memory_[position].data());
    }

    // What went wrong, or "".
    std::string advance(uint32_t position)
    {
        error failure = {};
        kernel_advance(&kernels[position], &moved_, &failure);
        return failure.text;
    }

    std::string finish()
    {
        do {
            moved_ = false;
            for (uint32_t i = 0; i < kernels.size(); i++) {
                if (const std::string failure = advance(i); !failure.empty())
                    return failure;
            }
        } while (moved_);
        for (const kernel &each : kernels) {
            if (!kernel_is_done(&each))
                return "deadlock";
        }
        return "";
    }

    std::vector<kernel> kernels;

private:
    std::vector<std::vector<uint64_t>> memory_;
    bool moved_ = false;
};

static const collective_kind kRingKinds[] = {COLLECTIVE_ALLREDUCE, COLLECTIVE_ALLGATHER,
                                             COLLECTIVE_REDUCESCATTER, COLLECTIVE_BROADCAST,
                                             COLLECTIVE_REDUCE};

static void expect_as_announced(collective_kind kind, uint32_t size, uint64_t block_words)
{
    SCOPED_TRACE(testing::Message() << collective_name(kind) << " " << size << " " << block_words);
    Ring ring(kind, size, block_words);

    ASSERT_EQ(ring.finish(), "");
    for (uint32_t i = 0; i < size; i++) {
        EXPECT_EQ(ring.after(i)->produced, kernel_sends(&ring.kernels[i]));
        EXPECT_EQ(ring.after(i)->consumed, kernel_receives(&ring.kernels[(i + 1) % size]));
        EXPECT_EQ(ring.after(i)->consumed, ring.after(i)->produced);
    }
}

TEST(Kernel, FinishesEveryCollectiveWithTheChunksThatItAnnounced)
{
    for (const collective_kind kind : kRingKinds) {
        for (const uint32_t size : {2, 3, 7}) {
            for (const uint64_t block_words : {1, 16, 17, 64, 65, 1000})
                expect_as_announced(kind, size, block_words);
        }
    }
}

TEST(Kernel, SendsWhatARingDoes)
{
    const auto sends = [](collective_kind kind, uint32_t position) {
        return kernel_sends(&Ring(kind, 4, Ring::kSlotWords).kernels[position]);
    };

    EXPECT_EQ(sends(COLLECTIVE_ALLREDUCE, 0), 6);
    EXPECT_EQ(sends(COLLECTIVE_ALLGATHER, 0), 3);
    EXPECT_EQ(sends(COLLECTIVE_REDUCESCATTER, 0), 3);
    EXPECT_EQ(sends(COLLECTIVE_BROADCAST, 0), 1);
    EXPECT_EQ(sends(COLLECTIVE_BROADCAST, 3), 0);
    EXPECT_EQ(sends(COLLECTIVE_REDUCE, 0), 0);
}

TEST(Kernel, NoticesOneFlippedBit)
{
    for (const collective_kind kind : kRingKinds) {
        Ring ring(kind, 3, 100);
        const uint32_t first = kind == COLLECTIVE_REDUCE ? 1 : 0;

        ASSERT_EQ(ring.advance(first), "");
        fifo_slot(ring.after(first), 2)[5] ^= 0x400;
        EXPECT_THAT(ring.finish(), testing::HasSubstr("wrong result")) << collective_name(kind);
    }
}

TEST(Kernel, NoticesChunksThatChangedPlaces)
{
    Ring ring(COLLECTIVE_ALLREDUCE, 2, 100);

    ASSERT_EQ(ring.advance(0), "");
    std::swap_ranges(fifo_slot(ring.after(0), 0), fifo_slot(ring.after(0), 1),
                     fifo_slot(ring.after(0), 1));
    EXPECT_THAT(ring.finish(), testing::HasSubstr("wrong result"));
}

TEST(Kernel, NoticesAChunkOfAnotherCollective)
{
    Ring ring(COLLECTIVE_ALLREDUCE, 2, 100);

    ring.kernels[1].salt++;
    EXPECT_THAT(ring.finish(), testing::HasSubstr("wrong result"));
}

TEST(Kernel, NoticesAShortChunk)
{
    Ring ring(COLLECTIVE_ALLGATHER, 2, 64);

    ASSERT_EQ(ring.advance(0), "");
    ring.after(0)->filled_bytes[0] -= 4;
    EXPECT_THAT(ring.finish(), testing::HasSubstr("a chunk of 60 bytes, not 64"));
}
