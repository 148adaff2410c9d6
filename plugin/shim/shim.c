#include "plugin/shim/shim.h"

#include "plugin/nccl/library.h"
#include "plugin/nccl/properties.h"
#include "plugin/observer/hold.h"
#include "plugin/observer/hot_path.h"
#include "plugin/observer/nics.h"
#include "plugin/observer/observer.h"
#include "plugin/shim/choice.h"
#include "plugin/shim/device.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct context {
    void *inner;
    uint64_t communicator;
    int traffic_class;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct choice choice; /* changes only while there is no context */
static int context_count;

const struct transport *shim_preview(void)
{
    choice_make(&choice, NCCL_NEWEST_NET_VERSION);
    return choice.transport;
}

bool shim_is_in_use(void)
{
    pthread_mutex_lock(&lock);

    const bool is_in_use = context_count > 0;

    pthread_mutex_unlock(&lock);
    return is_in_use;
}

static uint64_t find_nics(const struct context *context, int device)
{
    const struct device_source source = {shim_devices, shim_get_properties,
                                         choice.transport->goodput_ppm, false};

    /* Our profiler has done this already, unless another profiler has displaced it. */
    observer_attach(context->communicator ? context->communicator : (uint64_t)getpid());
    return device_find_nics(&source, device);
}

static enum nccl_result finalize_transport(void *inner)
{
    return choice.transport->finalize ? choice.transport->finalize(inner) : NCCL_SUCCESS;
}

static enum nccl_result init_transport(void **inner, const struct transport_setup *setup)
{
    const struct transport *transport = choice.transport;
    const enum nccl_result result = transport->init(inner, setup);
    int devices = 0;

    if (result != NCCL_SUCCESS)
        return result;
    if (transport->devices(&devices) == NCCL_SUCCESS && devices > 0)
        return NCCL_SUCCESS;
    /* Left to find that out after a good `init`, some releases of NCCL free our context. */
    finalize_transport(*inner);
    return NCCL_SYSTEM_ERROR;
}

static void announce(void)
{
    static const struct transport *announced;

    if (announced == choice.transport)
        return;
    announced = choice.transport;
    if (choice.vendor) {
        logger_info("wrapping the net plugin %s (TACTUS_TRANSPORT=%s)", choice.transport->name,
                    choice.setting);
        choice_report_losses(&choice);
    } else {
        logger_info("using its own %s transport", choice.setting);
    }
}

static enum nccl_result open_context(struct context *context, int net_version,
                                     const struct transport_setup *setup)
{
    if (context_count == 0)
        choice_make(&choice, net_version);
    if (!choice.transport) {
        if (choice.has_failed)
            logger_warn("%s; NCCL will pick a transport itself, which may be slower",
                        choice.error.text);
        else
            logger_info("NCCL keeps its own transport");
        return NCCL_INVALID_USAGE;
    }

    const enum nccl_result result = init_transport(&context->inner, setup);

    if (result != NCCL_SUCCESS) {
        logger_warn("the transport %s (TACTUS_TRANSPORT=%s) found no usable device; NCCL will "
                    "pick a transport itself, which may be slower",
                    choice.transport->name, choice.setting);
        return result;
    }
    if (context_count++ == 0)
        announce();
    return NCCL_SUCCESS;
}

enum nccl_result shim_init(void **context, int net_version, const struct transport_setup *setup,
                           void (*publish)(const struct transport *transport))
{
    struct context *created = malloc(sizeof *created);

    logger_set(setup->logger);
    if (!created) {
        logger_warn("out of memory; NCCL will pick a transport itself, which may be slower");
        return NCCL_SYSTEM_ERROR;
    }
    *created = (struct context){NULL, setup->communicator, setup->traffic_class};
    pthread_mutex_lock(&lock);

    const enum nccl_result result = open_context(created, net_version, setup);

    if (result == NCCL_SUCCESS)
        publish(choice.transport);
    pthread_mutex_unlock(&lock);
    if (result == NCCL_SUCCESS)
        *context = created;
    else
        free(created);
    return result;
}

enum nccl_result shim_finalize(void *context)
{
    struct context *own = context;

    if (!own)
        return NCCL_SUCCESS;
    pthread_mutex_lock(&lock);

    const enum nccl_result result = finalize_transport(own->inner);

    context_count--;
    pthread_mutex_unlock(&lock);
    free(own);
    return result;
}

enum nccl_result shim_devices(int *count)
{
    return choice.transport->devices(count);
}

enum nccl_result shim_get_properties(int device, struct nccl_properties_v12 *properties)
{
    *properties = properties_unknown();
    return choice.transport->get_properties(device, properties);
}

enum nccl_result shim_fuse_devices(int *device, struct nccl_fusion_v12 *fusion)
{
    return choice.transport->fuse_devices(device, fusion);
}

enum nccl_result shim_set_attributes(void *context, struct nccl_net_attributes *attributes)
{
    const struct context *own = context;

    return choice.transport->set_attributes(own->inner, attributes);
}

enum nccl_result shim_listen(void *context, int device, void *handle, void **listener)
{
    const struct context *own = context;
    const enum nccl_result result = choice.transport->listen(own->inner, device, handle, listener);

    if (result == NCCL_SUCCESS)
        nics_note_listener(find_nics(own, device));
    return result;
}

enum nccl_result shim_connect(void *context, int device, const struct nccl_net_config *config,
                              void *handle, void **sender,
                              struct nccl_device_handle **device_handle)
{
    const struct context *own = context;
    const int traffic_class = config ? config->traffic_class : own->traffic_class;
    const uint64_t nics = find_nics(own, device);

    steered_begin_connect(handle, nics);

    const enum nccl_result result =
        choice.transport->connect(own->inner, device, traffic_class, handle, sender, device_handle);

    nics_end_connect(result == NCCL_SUCCESS ? *sender : NULL, nics);
    return result;
}

PER_CHUNK enum nccl_result shim_isend(void *sender, void *data, size_t size, int tag, void *memory,
                                      void *profiler_handle, void **request)
{
    return hold_or_send(sender, data, size, tag, memory, profiler_handle, request,
                        choice.transport->io.isend);
}

void *shim_vendor_symbol(const char *family, int version)
{
    return choice.vendor ? library_symbol(choice.vendor, family, version) : NULL;
}
