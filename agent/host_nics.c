#include "agent/host_nics.h"

#include <stdio.h>
#include <string.h>

/* A device this much faster than any port bundles several, under the name of the first (EFA). */
#define BUNDLE_SPEED_RATIO 1.5

void host_nics_describe(struct host_nics *nics, const struct nic_list *list, bool is_given,
                        const char *root)
{
    nics->is_given = is_given;
    nics->fastest_bps = nic_list_fastest_bps(list, root);
    nics->count = list->count;
    for (size_t i = 0; i < list->count; i++) {
        struct nic nic = list->nics[i];

        nics->items[i].nic = nic;
        nics->items[i].interface = nic_interface(&nic, root);
        nics->items[i].pci_address = nic_pci_address(&nic, root);
        nic.port = nic.port > 1 ? nic.port : 0;
        nics->items[i].name = nic_name(&nic);
    }
}

enum likeness {
    UNLIKE,
    SAME_INTERFACE_NAME, /* which every container may give to one of its own */
    SAME_PCI_ADDRESS,
    SAME_RDMA_DEVICE,
    SAME_RDMA_PORT,
};

static enum likeness compare(const struct host_nic *own, const struct page_nic *nic)
{
    if (own->nic.port > 0 && strcmp(own->name.text, nic->name) == 0)
        return SAME_RDMA_PORT;
    if (own->nic.port > 0 && strcmp(own->nic.device, nic->name) == 0)
        return SAME_RDMA_DEVICE;
    if (!*nic->pci_address || !*own->pci_address.text)
        return strcmp(own->interface.text, nic->name) == 0 ? SAME_INTERFACE_NAME : UNLIKE;
    return strcmp(own->pci_address.text, nic->pci_address) == 0 ? SAME_PCI_ADDRESS : UNLIKE;
}

/* The host's NIC that best matches the job's, or NULL where none or several do. */
static const struct host_nic *find(const struct host_nics *nics, const struct page_nic *nic)
{
    const struct host_nic *found = NULL;
    enum likeness best = UNLIKE;

    for (const struct host_nic *own = nics->items; own < nics->items + nics->count; own++) {
        const enum likeness likeness = compare(own, nic);

        if (likeness >= best)
            found = likeness > best ? own : NULL;
        best = likeness > best ? likeness : best;
    }
    return found;
}

void host_nics_name(const struct host_nics *nics, const struct page_nic *nic, char name[NAME_BYTES])
{
    const struct host_nic *own = find(nics, nic);
    char text[NAME_BYTES + 1];
    const bool is_bundle = own && own->nic.port > 0 && nics->fastest_bps > 0 &&
                           (double)nic->speed_bps > BUNDLE_SPEED_RATIO * (double)nics->fastest_bps;

    snprintf(text, sizeof text, "%s%s", own ? own->name.text : nic->name, is_bundle ? "+" : "");
    name_copy(name, text);
}

void host_nics_name_of_page(const struct host_nics *nics, const struct page *page, uint32_t index,
                            char name[NAME_BYTES])
{
    struct page_nic nic = page->nics[index];

    nic.name[sizeof nic.name - 1] = '\0';
    nic.pci_address[sizeof nic.pci_address - 1] = '\0';
    host_nics_name(nics, &nic, name);
}
