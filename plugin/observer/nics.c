#include "plugin/observer/nics.h"

#include "plugin/client/client.h"

#include <pthread.h>
#include <string.h>

/*
 * A sender matters only until its first large chunk, and nobody says when it is closed, so the
 * newest take the place of the oldest. One process seldom has this many at once.
 */
#define SENDERS 4096

static struct {
    pthread_mutex_t lock;
    uint64_t common_nics;
    uint64_t sender_count;
    struct {
        const void *address;
        struct sender_place place;
    } senders[SENDERS];
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

uint64_t nics_find(const char *name)
{
    const struct page *page = client_page();
    const uint32_t count = page ? load_acquire(&page->nic_count) : 0;

    for (uint32_t index = 0; index < count && index < PAGE_NICS; index++) {
        if (strncmp(page->nics[index].name, name, sizeof page->nics->name) == 0)
            return UINT64_C(1) << index;
    }
    return 0;
}

uint64_t nics_add(const struct page_nic *nic)
{
    struct page *page = client_page();

    pthread_mutex_lock(&known.lock);

    const uint32_t count = page ? load_relaxed(&page->nic_count) : PAGE_NICS;

    if (count < PAGE_NICS && !nics_find(nic->name)) {
        page->nics[count] = *nic;
        /* Orders the NIC before anyone's reading it. */
        store_release(&page->nic_count, count + 1);
    }
    pthread_mutex_unlock(&known.lock);
    return nics_find(nic->name);
}

void nics_end_connect(const void *sender, uint64_t nics)
{
    const struct sender_place place = {nics, steered_end_connect(sender)};

    if (!sender)
        return;
    pthread_mutex_lock(&known.lock);

    const bool is_like_all =
        !place.steered && (known.sender_count == 0 || place.nics == known.common_nics);
    const uint64_t index = known.sender_count++ % SENDERS;

    store_relaxed(&known.common_nics, is_like_all ? place.nics : 0);
    known.senders[index].address = sender;
    known.senders[index].place = place;
    pthread_mutex_unlock(&known.lock);
}

void nics_note_listener(uint64_t nics)
{
    struct page *page = client_page();

    if (page)
        fetch_and_or(&page->receive_nics, nics);
}

struct sender_place nics_of_sender(const void *sender)
{
    struct sender_place place = {0};

    pthread_mutex_lock(&known.lock);
    for (uint64_t age = 1; age <= known.sender_count && age <= SENDERS; age++) {
        const uint64_t index = (known.sender_count - age) % SENDERS;

        if (known.senders[index].address == sender) {
            place = known.senders[index].place;
            break;
        }
    }
    pthread_mutex_unlock(&known.lock);
    return place;
}

uint64_t nics_of_all_senders(void)
{
    return load_relaxed(&known.common_nics);
}
