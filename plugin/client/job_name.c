#include "plugin/client/job_name.h"

#include "common/base/array.h"
#include "plugin/nccl/settings.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A pod's address: POD.SUBDOMAIN, and then perhaps .NAMESPACE and more, or a port. */
struct pod_address {
    char pod[NAME_BYTES];
    char subdomain[NAME_BYTES];
    char space[NAME_BYTES];
};

static struct pod_address split_address(const char *text)
{
    struct pod_address address = {0};

    static_assert(NAME_BYTES == 128, "the widths below must fit");
    (void)sscanf(text, "%127[^.:].%127[^.:].%127[^.:]", address.pod, address.subdomain,
                 address.space);
    return address;
}

/* Jobs of different namespaces may have one name, and their pods often run as one user. */
static bool name_in_namespace(char text[NAME_BYTES], const char *name, const char *space)
{
    const bool is_plain = space[0] == '\0' || strcmp(space, "default") == 0;

    return snprintf(text, NAME_BYTES, is_plain ? "%s" : "%s.%s", name, space) > 0;
}

/* Each group of a LeaderWorkerSet is a job, and its leader's pod is called SET-GROUP. */
static bool from_leader_worker_set(char text[NAME_BYTES])
{
    const char *leader = setting_text("LWS_LEADER_ADDRESS");

    if (!leader)
        return false;

    const struct pod_address address = split_address(leader);

    return name_in_namespace(text, address.pod, address.space);
}

static bool is_loopback(const char *address)
{
    return strcmp(address, "localhost") == 0 || strncmp(address, "localhost:", 10) == 0 ||
           strncmp(address, "127.", 4) == 0 || strcmp(address, "::1") == 0;
}

/*
 * RAY_JOB_ID only counts the jobs of one Ray cluster, and the trials of a search share it. Ray
 * Train gives each group of workers its first worker's address, and a port that was free there.
 */
static bool from_ray(char text[NAME_BYTES])
{
    const char *cluster = setting_text("RAY_CLUSTER_NAME");
    const char *address = setting_text("MASTER_ADDR");
    const char *port = setting_text("MASTER_PORT");

    if (!setting_text("RAY_JOB_ID") || !address || !port || is_loopback(address))
        return false;
    snprintf(text, NAME_BYTES, "%.63s-%s:%s", cluster ? cluster : "ray", address, port);
    return true;
}

/* The dash of a "-NUMBER" that ends the text, or NULL. */
static char *find_index(char *text)
{
    char *dash = strrchr(text, '-');

    return dash && dash[1] && dash[1 + strspn(dash + 1, "0123456789")] == '\0' ? dash : NULL;
}

static bool is_dashed_ip(const char *text)
{
    int length = 0;

    (void)sscanf(text + strcspn(text, "0123456789"), "%*[0-9]-%*[0-9]-%*[0-9]-%*[0-9].%n", &length);
    return length > 0;
}

/*
 * A JobSet, such as Kubeflow Trainer makes, calls a pod SET-ROLE-REPLICA-INDEX. The subdomain is
 * SET unless the user chose one, and only then is it plain where SET ends.
 */
static bool from_job_set(char text[NAME_BYTES], const char *first_rank)
{
    struct pod_address address = split_address(first_rank);
    const size_t set_length = strlen(address.subdomain);
    char *index = find_index(address.pod);

    if (!index || set_length == 0)
        return false;
    *index = '\0';

    char *replica = find_index(address.pod);

    /* A pod's or a node's name may also be an IP address with dashes, which has four numbers. */
    if (!replica || is_dashed_ip(first_rank))
        return false;
    if (strcmp(replica, "-0") == 0) {
        *replica = '\0';
        if (strrchr(address.pod, '-') == address.pod + set_length &&
            strncmp(address.pod, address.subdomain, set_length) == 0)
            address.pod[set_length] = '\0';
    }
    return name_in_namespace(text, address.pod, address.space);
}

/*
 * Kubernetes tells a pod nothing about its job, but the operators that run training jobs name the
 * first rank's address after it, and give that address to every rank.
 */
static bool from_kubernetes(char text[NAME_BYTES])
{
    static const char *const variables[] = {"PET_MASTER_ADDR", "MASTER_ADDR",
                                            "JAX_COORDINATOR_ADDRESS"};
    const char *address = NULL;

    for (size_t i = 0; !address && i < COUNT_OF(variables); i++)
        address = setting_text(variables[i]);
    /* A job within one pod meets on loopback, as every other such job does. */
    if (!setting_text("KUBERNETES_SERVICE_HOST") || !address || is_loopback(address))
        return false;

    const char *role = strstr(address, "-master-0");

    if (!role && from_job_set(text, address))
        return true;
    snprintf(text, NAME_BYTES, "%.*s", role ? (int)(role - address) : NAME_BYTES - 1, address);
    return text[0] != '\0';
}

static bool from_torchrun(char text[NAME_BYTES])
{
    const char *run = setting_text("TORCHELASTIC_RUN_ID");

    /* "none" is torchrun's default, and so is shared by unrelated jobs. */
    if (!run || strcmp(run, "none") == 0)
        return false;
    snprintf(text, NAME_BYTES, "torchrun-%s", run);
    return true;
}

void job_name_find(char name[NAME_BYTES], const char *kind, uint64_t id)
{
    const char *given = setting_text("TACTUS_JOB");
    const char *slurm_job = setting_text("SLURM_JOB_ID");
    char text[NAME_BYTES];

    if (given)
        snprintf(text, sizeof text, "%s", given);
    else if (slurm_job)
        snprintf(text, sizeof text, "slurm-%s", slurm_job);
    else if (!from_leader_worker_set(text) && !from_ray(text) && !from_kubernetes(text) &&
             !from_torchrun(text))
        snprintf(text, sizeof text, "%s-%016" PRIx64, kind, id);
    name_copy(name, text);
}
