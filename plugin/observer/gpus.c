#include "plugin/observer/gpus.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

typedef int get_device(int *device);
typedef int get_address(char *address, int bytes, int device);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t count;

/* False unless `library` has the driver's calls, and they succeed. */
static bool ask_driver(void *library, char address[PCI_ADDRESS_BYTES])
{
    get_device *current = (get_device *)dlsym(library, "cuCtxGetDevice");
    get_address *locate = (get_address *)dlsym(library, "cuDeviceGetPCIBusId");
    int device;

    return current && locate && current(&device) == 0 &&
           locate(address, PCI_ADDRESS_BYTES - 1, device) == 0;
}

static void find_address(char address[PCI_ADDRESS_BYTES])
{
    /* CUDA's runtime loads the driver privately, so its symbols are seldom global. */
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (!ask_driver(RTLD_DEFAULT, address) && !(driver && ask_driver(driver, address)))
        address[0] = '\0';
    if (driver)
        dlclose(driver);
    /* As sysfs spells it. */
    for (char *letter = address; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
}

uint32_t gpus_find_current(struct page *page)
{
    char address[PCI_ADDRESS_BYTES] = "";
    uint32_t index = 0;

    find_address(address);
    pthread_mutex_lock(&lock);
    while (index < count && strncmp(page->gpus[index].pci_address, address, sizeof address) != 0)
        index++;
    if (index == count && count < PAGE_GPUS)
        memcpy(page->gpus[count++].pci_address, address, sizeof address);
    pthread_mutex_unlock(&lock);
    return index < PAGE_GPUS ? index : PAGE_GPUS - 1;
}
