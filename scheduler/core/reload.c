/* A new fabric under running jobs. The engine starts afresh; all that the registry knows stays. */
#include "scheduler/core/hosts.h"
#include "scheduler/core/links.h"
#include "scheduler/core/registry.h"
#include "scheduler/core/streams.h"
#include "scheduler/core/transfers.h"
#include "scheduler/recording/journal.h"

static void move_job(struct cluster *cluster, struct cluster_job *job, struct engine *engine)
{
    struct communicator *communicator;
    struct cluster_member *member;

    MAP_FOR_EACH(communicator, &job->communicators) {
        LIST_FOREACH(member, &communicator->members, siblings)
            transfers_withdraw(cluster, member);
        streams_close_all(cluster, communicator);
    }
    if (job->handle)
        job->handle = engine_add_job(engine, &(struct engine_job_info){.weight = job->weight},
                                     cluster->now_ns);
    cluster_touch_job(cluster, job);
}

/* Its whole report says again which collectives are running. */
static void move_session(struct cluster *cluster, struct session *session)
{
    session->node = hosts_place(cluster, session);
    session->nic_count = 0;
    session->measured_ns = 0;
    session->owes_snapshot = true;
    session->wants_sample = true;
    cluster_touch_session(cluster, session);
}

bool scheduler_replace_fabric(struct cluster *cluster, struct fabric *fabric, int64_t now_ns)
{
    struct engine *engine = engine_create(fabric, &cluster->options.engine);
    struct cluster_job *job;
    struct session *session;

    if (!engine)
        return false;
    cluster->now_ns = now_ns;
    MAP_FOR_EACH(job, &cluster->jobs)
        move_job(cluster, job, engine);
    engine_destroy(cluster->engine);
    cluster->engine = engine;
    cluster->fabric = fabric;
    cluster->options.fabric = fabric;
    cluster->sole_switch = FABRIC_NONE;
    links_clear(cluster);
    MAP_FOR_EACH(session, &cluster->sessions)
        move_session(cluster, session);
    journal_restart(cluster);
    return true;
}
