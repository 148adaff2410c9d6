/* Settings that hide traffic from Tactus, or override what a job asks for. */
#include "plugin/nccl/settings.h"
#include "common/gate/page.h"
#include "common/nic/sysfs.h"
#include "plugin/doctor/doctor.h"

/* From here on, broadcasts take a path that fires no profiler events. */
#define SILENT_BROADCAST_RELEASE RELEASE(2, 29, 2)

static void check_override(struct doctor *doctor, const char *name)
{
    if (setting_number(name, -1) >= 0)
        doctor_warn(doctor, "settings", "unset it if the job chooses its own traffic classes",
                    "%s=%s overrides the traffic class of every communicator", name,
                    setting_text(name));
}

/* NCCL registers a buffer only with a transport that can read the GPU's memory. */
static void check_registration(struct doctor *doctor)
{
    const bool may_read_gpu =
        doctor->plan.vendor.path[0] || sysfs_resolve(sysfs_root(), "class/infiniband").text[0];

    if (setting_number("NCCL_GRAPH_REGISTER", 1) == 0)
        return;
    if (may_read_gpu)
        doctor_warn(doctor, "buffers",
                    "set NCCL_GRAPH_REGISTER=0 if the job captures CUDA graphs, and "
                    "NCCL_LOCAL_REGISTER=0 if it calls ncclCommRegister",
                    "sends from registered buffers cannot be paced");
    else
        doctor_ok(doctor, "buffers",
                  "NCCL_GRAPH_REGISTER is on, which keeps sends from being paced only over RDMA");
}

static void check_chunks(struct doctor *doctor)
{
    /* A ring sends a quarter of the buffer at a time. */
    if (setting_number("NCCL_BUFFSIZE", 0) / 4 > (long)PAGE_MAX_PACED_BYTES)
        doctor_warn(doctor, "buffers", "set it to 16777216 or less",
                    "NCCL_BUFFSIZE=%s makes chunks that are too large to pace",
                    setting_text("NCCL_BUFFSIZE"));
}

void doctor_check_settings(struct doctor *doctor)
{
    const struct nccl *nccl = &doctor->nccl;

    check_override(doctor, "NCCL_IB_TC");
    check_override(doctor, "NCCL_IB_SL");
    check_registration(doctor);
    check_chunks(doctor);
    if (setting_number("NCCL_COLLNET_ENABLE", 0) == 1)
        doctor_warn(doctor, "settings", "unset it if pacing matters more than SHARP",
                    "NCCL_COLLNET_ENABLE=1: collectives reduced in the switches are never held");
    if (nccl->library.release >= SILENT_BROADCAST_RELEASE &&
        setting_number("NCCL_ALLGATHERV_ENABLE", 1) != 0)
        doctor_warn(doctor, "settings",
                    "set NCCL_ALLGATHERV_ENABLE=0 if the job's broadcasts are large",
                    "this NCCL does not announce broadcasts' sends, so they get no orders and "
                    "can exceed a limit");
}
