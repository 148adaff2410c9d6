#include "testbed/nccl_topology.h"

#include "testbed/emulator/emulator.h"
#include "testbed/emulator/process.h"
#include "testbed/network.h"

/* Any that keeps clear of the GPUs. */
#define FIRST_NIC_BUS 0x40

#define PCI_DEVICE "<pci busid=\"0000:%02x:00.0\" link_speed=\"32 GT/s\" link_width=\"16\" "
#define NVSWITCH "target=\"fffffff:ff:ff.f\" tclass=\"0x068000\""

static uint32_t first_nic_of(uint32_t gpu, uint32_t gpus, uint32_t nics)
{
    return gpu * nics / gpus;
}

static void write_gpu(uint32_t gpu, FILE *stream)
{
    fprintf(stream,
            "  " PCI_DEVICE "class=\"0x030200\">\n"
            "   <gpu dev=\"%u\" sm=\"90\"><nvlink " NVSWITCH " count=\"18\"/></gpu>\n"
            "  </pci>\n",
            EMULATOR_FIRST_BUS + gpu, gpu);
}

/* NCCL asks the transport for all that is left out, such as the speed. */
static void write_nic(uint32_t nic, uint32_t link, FILE *stream)
{
    fprintf(stream,
            "  " PCI_DEVICE "class=\"0x020000\">\n"
            "   <nic><net name=\"" NETWORK_INTERFACE_PREFIX "%u\"/></nic>\n"
            "  </pci>\n",
            FIRST_NIC_BUS + nic, link);
}

/* The NIC on whose socket this one is: the first of a GPU that has it, or else itself. */
static uint32_t socket_of(uint32_t nic, uint32_t gpus, uint32_t nics)
{
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        const uint32_t first = first_nic_of(gpu, gpus, nics);

        if (first <= nic && nic < first + nics / gpus)
            return first;
    }
    return nic;
}

/*
 * Without GPUDirect every byte passes through a processor, and NCCL takes all NICs of one processor
 * to be equally near. So GPUs and NICs that belong together get a processor socket of their own.
 */
void nccl_topology_write(const struct layout *layout, uint32_t node, uint32_t gpus, FILE *stream)
{
    const uint32_t nics = (uint32_t)layout_fabric_node(layout, node)->link_count;

    fputs("<system version=\"1\">\n", stream);
    for (uint32_t socket = 0; socket < nics; socket++) {
        if (socket_of(socket, gpus, nics) != socket)
            continue;
        fprintf(stream,
                " <cpu numaid=\"%u\" affinity=\"0\" arch=\"x86_64\" vendor=\"GenuineIntel\" "
                "familyid=\"6\" modelid=\"143\">\n",
                socket);
        for (uint32_t gpu = 0; gpu < gpus; gpu++) {
            if (first_nic_of(gpu, gpus, nics) == socket)
                write_gpu(gpu, stream);
        }
        for (uint32_t nic = socket; nic < nics && socket_of(nic, gpus, nics) == socket; nic++)
            write_nic(nic, layout_nic_link(layout, node, nic), stream);
        fputs(" </cpu>\n", stream);
    }
    fputs("</system>\n", stream);
}

static bool has_rank_on(const struct scenario_job *job, const uint32_t *set, uint32_t size,
                        uint32_t host, uint32_t rail, uint32_t nics)
{
    const uint32_t gpus = job->gpus_per_host;

    for (uint32_t i = 0; i < size; i++) {
        if (set[i] / gpus == host && first_nic_of(set[i] % gpus, gpus, nics) == rail)
            return true;
    }
    return false;
}

static bool check_set(const struct scenario_job *job, const uint32_t *set, uint32_t size,
                      uint32_t nics, struct error *error)
{
    const uint32_t gpus = job->gpus_per_host;

    for (uint32_t i = 0; i < size * size; i++) {
        const uint32_t receiver = set[i / size];
        const uint32_t sender = set[i % size];
        const uint32_t rail = first_nic_of(receiver % gpus, gpus, nics);

        if (!has_rank_on(job, set, size, sender / gpus, rail, nics))
            return error_set(error,
                             "rank %u is on rail %u, and its set has no rank there on the host of "
                             "rank %u; on the testbed, give a set the same rails on each host, or "
                             "use tactus sim",
                             receiver, rail, sender);
    }
    return true;
}

/*
 * NCCL's Socket transport leaves the choice of interface to the routing table, which goes by the
 * receiver's NIC. NCCL_CROSS_NIC=0 makes NCCL choose likewise, but only among its own GPUs' NICs.
 */
bool nccl_topology_check(const struct fabric *fabric, const struct scenario_job *job,
                         struct error *error)
{
    const uint32_t nics = (uint32_t)fabric->nodes[job->hosts[0]].link_count;

    if (job->gpus_per_host > MAX_GPUS)
        return error_set(error,
                         "job \"%s\" has %u GPUs on a host, and %d can be emulated; use fewer, or "
                         "--ranks stand-in",
                         job->name, job->gpus_per_host, MAX_GPUS);
    for (size_t i = 0; i < job->traffic_count; i++) {
        const struct rank_group *group = &job->groups[job->traffic[i].group];

        for (size_t set = 0; set < group->set_count; set++) {
            if (!check_set(job, group->ranks + set * group->set_size, group->set_size, nics, error))
                return error_wrap(error, "job \"%s\", group \"%s\": ", job->name, group->name);
        }
    }
    return true;
}
