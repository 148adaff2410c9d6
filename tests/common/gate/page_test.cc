#include "tests/support/support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "common/gate/page.h"
}

class Page : public testing::Test
{
protected:
    void SetUp() override
    {
        page = page_create("job", &fd, &error);
        ASSERT_TRUE(page) << error.text;
        slot = page_open_slot(page, 1, 0, 2, 0);
    }

    void TearDown() override
    {
        page_unmap(page);
        close(fd);
    }

    struct error error;
    struct page *page;
    struct page_slot *slot;
    int fd;
    uint32_t tail = 0;
    struct page_event event;
};

TEST_F(Page, CarriesEventsToAnotherMappingInOrder)
{
    struct page *seen = page_map(fd, &error);

    ASSERT_TRUE(seen);
    for (uint64_t i = 0; i < 3 * PAGE_EVENTS; i++) {
        const struct page_event ready = {.type = PAGE_READY, .id = i};

        ASSERT_TRUE(page_publish(slot, &ready, 1));
        ASSERT_EQ(page_read(&seen->slots[0], &tail, &event), PAGE_READ_EVENT);
        ASSERT_EQ(event.id, i);
    }
    EXPECT_EQ(page_read(&seen->slots[0], &tail, &event), PAGE_READ_EMPTY);
    page_unmap(seen);
}

TEST_F(Page, DropsAndCountsAGroupThatDoesNotFitWhole)
{
    const std::vector<page_event> events(PAGE_EVENTS - 1, {.type = PAGE_SEND});

    ASSERT_TRUE(page_publish(slot, events.data(), PAGE_EVENTS - 1));
    EXPECT_FALSE(page_publish(slot, events.data(), 2));
    EXPECT_EQ(slot->counters.dropped_events, 1u);
    EXPECT_TRUE(page_publish(slot, events.data(), 1));
}

TEST_F(Page, SkipsAHeadThatCannotBeAndGoesOn)
{
    const struct page_event done = {.type = PAGE_DONE};

    slot->head = 1000000;
    EXPECT_EQ(page_read(slot, &tail, &event), PAGE_READ_GARBAGE);
    ASSERT_TRUE(page_publish(slot, &done, 1));
    EXPECT_EQ(page_read(slot, &tail, &event), PAGE_READ_EVENT);
}

TEST_F(Page, ReusesClosedSlotsWhenNoAgentFreesThem)
{
    for (int i = 1; i < PAGE_SLOTS; i++)
        ASSERT_TRUE(page_open_slot(page, 2, 0, 2, 0));
    EXPECT_FALSE(page_open_slot(page, 3, 0, 2, 0));
    page_close_slot(slot);
    EXPECT_EQ(page_open_slot(page, 3, 0, 2, 0), slot);
    EXPECT_EQ(slot->generation, 2u);
}

TEST_F(Page, ClearsTheProgressOfASlotThatIsOpenedAgain)
{
    slot->progress = {
        .launch_count = 5, .peer_count = 4, .has_unsure_launches = 1, .lacks_peers = 1};
    slot->counters.shared_sent_bytes = 1;
    slot->state = PAGE_SLOT_FREE;
    ASSERT_EQ(page_open_slot(page, 2, 0, 2, 7), slot);
    EXPECT_EQ(slot->progress.launch_count, 0u);
    EXPECT_EQ(slot->progress.peer_count, 0u);
    EXPECT_EQ(slot->progress.gpu, 7u);
    EXPECT_FALSE(slot->progress.has_unsure_launches);
    EXPECT_FALSE(slot->progress.lacks_peers);
    EXPECT_EQ(slot->counters.shared_sent_bytes, 0u);
}

TEST(LaunchShape, GivesBackItsSizeAndAKindThatIsInRange)
{
    const uint64_t shape = launch_shape(COLLECTIVE_REDUCE, UINT64_C(1) << 50);

    EXPECT_EQ(launch_kind(shape), COLLECTIVE_REDUCE);
    EXPECT_EQ(launch_bytes(shape), UINT64_C(1) << 50);
    EXPECT_EQ(launch_kind(UINT64_MAX), COLLECTIVE_KINDS);
}

TEST_F(Page, IsRefusedIfItCouldShrink)
{
    const int unsealed = memfd_create("page", MFD_CLOEXEC);

    ASSERT_EQ(write(unsealed, page, sizeof *page), ssize_t{sizeof *page});
    EXPECT_FALSE(page_map(unsealed, &error));
    EXPECT_THAT(error.text, testing::HasSubstr("not sealed"));
    close(unsealed);
}

TEST_F(Page, IsRefusedIfInHugePages)
{
    const int huge = memfd_create("page", MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_HUGETLB);

    if (huge < 0)
        GTEST_SKIP() << "this kernel has no huge pages";
    // A whole number of them, of either size. None is taken until the file is mapped.
    ASSERT_EQ(ftruncate(huge, 1 << 30), 0);
    ASSERT_EQ(fcntl(huge, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    EXPECT_FALSE(page_map(huge, &error));
    EXPECT_THAT(error.text, testing::HasSubstr("huge pages"));
    close(huge);
}

TEST_F(Page, IsRefusedIfOfAnotherVersion)
{
    page->version++;
    EXPECT_FALSE(page_map(fd, &error));
    EXPECT_THAT(error.text, testing::HasSubstr("version"));
}
