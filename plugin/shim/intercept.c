#include "plugin/shim/intercept.h"

#include "common/base/atomic.h"
#include "plugin/nccl/logger.h"
#include "plugin/observer/hold.h"
#include "plugin/observer/hot_path.h"
#include "plugin/observer/nics.h"
#include "plugin/shim/device.h"
#include "plugin/shim/object.h"
#include "plugin/shim/tables.h"
#include "plugin/steering/flow_label.h"

#include <pthread.h>
#include <string.h>

/*
 * From v11 these two take a context first and the device second. In v10 the device is first, and
 * `connect` then has its settings. Either way the words are passed on as they came.
 */
typedef enum nccl_result any_listen(intptr_t first, intptr_t second, void *third, void *fourth);
typedef enum nccl_result any_connect(intptr_t first, intptr_t second, void *handle, void **sender,
                                     void *device_handle);

struct calls {
    any_listen *listen;
    any_connect *connect;
    nccl_isend *isend;
};

/* NCCL's two, and a site's plugin in each of its versions and copies. */
#define INTERCEPTS 8

/* Written before its calls are put in the table, and never again. */
static struct intercept {
    union net_table *table;
    struct calls original;
    struct device_source source;
    bool is_v10;
} intercepts[INTERCEPTS];

static size_t intercept_count;

static uint64_t find_nics(const struct intercept *intercept, intptr_t first, intptr_t second)
{
    return device_find_nics(&intercept->source, (int)(intercept->is_v10 ? first : second));
}

OFF_PATH static enum nccl_result listen_on(const struct intercept *intercept, intptr_t first,
                                           intptr_t second, void *third, void *fourth)
{
    const enum nccl_result result = intercept->original.listen(first, second, third, fourth);

    if (result == NCCL_SUCCESS)
        nics_note_listener(find_nics(intercept, first, second));
    return result;
}

OFF_PATH static enum nccl_result connect_on(const struct intercept *intercept, intptr_t first,
                                            intptr_t second, void *handle, void **sender,
                                            void *device_handle)
{
    const uint64_t nics = find_nics(intercept, first, second);

    steered_begin_connect(handle, nics);

    const enum nccl_result result =
        intercept->original.connect(first, second, handle, sender, device_handle);

    nics_end_connect(result == NCCL_SUCCESS ? *sender : NULL, nics);
    return result;
}

/* A call does not say which table it came through, so each table gets functions of its own. */
#define DEFINE_CALLS(n)                                                                            \
    static enum nccl_result listen_##n(intptr_t first, intptr_t second, void *third, void *fourth) \
    {                                                                                              \
        return listen_on(&intercepts[n], first, second, third, fourth);                            \
    }                                                                                              \
    static enum nccl_result connect_##n(intptr_t first, intptr_t second, void *handle,             \
                                        void **sender, void *device_handle)                        \
    {                                                                                              \
        return connect_on(&intercepts[n], first, second, handle, sender, device_handle);           \
    }                                                                                              \
    PER_CHUNK static enum nccl_result isend_##n(void *sender, void *data, size_t size, int tag,    \
                                                void *memory, void *step, void **request)          \
    {                                                                                              \
        return hold_or_send(sender, data, size, tag, memory, step, request,                        \
                            intercepts[n].original.isend);                                         \
    }
#define LIST_CALLS(n) {listen_##n, connect_##n, isend_##n},
#define FOR_EACH_INTERCEPT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

FOR_EACH_INTERCEPT(DEFINE_CALLS)

static const struct calls own_calls[INTERCEPTS] = {FOR_EACH_INTERCEPT(LIST_CALLS)};

static struct calls calls_in(const union net_table *table)
{
    return (struct calls){(void *)table->newer.listen, (void *)table->newer.connect,
                          table->newer.io.isend};
}

static bool is_ours(const union net_table *table)
{
    for (size_t i = 0; i < intercept_count; i++) {
        if (table->newer.io.isend == own_calls[i].isend)
            return true;
    }
    return false;
}

/* Some plugins fill in their table anew for each communicator, so it may be one that we know. */
static size_t find_intercept(const struct found_table *found)
{
    const struct nccl_net_v12 *net = &found->table->newer;
    const struct calls original = calls_in(found->table);

    for (size_t i = 0; i < intercept_count; i++) {
        if (intercepts[i].table == found->table &&
            memcmp(&intercepts[i].original, &original, sizeof original) == 0)
            return i;
    }
    if (intercept_count == INTERCEPTS)
        return INTERCEPTS;
    intercepts[intercept_count] = (struct intercept){
        .table = found->table,
        .original = original,
        .source = {net->devices, net->get_properties, NULL, found->is_nccl_socket},
        .is_v10 = found->is_v10,
    };
    logger_info("sends over the transport %s can be paced", net->name);
    return intercept_count++;
}

static void take_table(const struct found_table *found)
{
    struct nccl_net_v12 *net = &found->table->newer;
    const size_t index = is_ours(found->table) ? INTERCEPTS : find_intercept(found);

    if (index == INTERCEPTS ||
        (found->is_relro && !object_set_writable(net, sizeof found->table->v10, true)))
        return;
    /* Orders the intercept before the first call of another communicator's threads. */
    store_release(&net->listen, (void *)own_calls[index].listen);
    store_release(&net->connect, (void *)own_calls[index].connect);
    store_release(&net->io.isend, own_calls[index].isend);
    if (found->is_relro)
        object_set_writable(net, sizeof found->table->v10, false);
}

void intercept_transports(nccl_logger *logger)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    tables_find(logger, take_table);
    pthread_mutex_unlock(&lock);
    flow_label_attach();
}
