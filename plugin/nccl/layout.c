/*
 * Checks our declarations against the offsets in the debug information of NCCL 2.26 to 2.32, on
 * LP64.
 */
#include "plugin/nccl/net.h"
#include "plugin/nccl/profiler.h"

#define AT(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), #type "." #member " is misplaced")
#define SIZE(type, size) _Static_assert(sizeof(struct type) == (size), #type " has the wrong size")

_Static_assert(sizeof(enum nccl_result) == 4, "a result is an int");
_Static_assert(sizeof(union nccl_state_arguments) == 8, "state arguments are one word");

AT(nccl_net_v10, connect, 40);
AT(nccl_net_v10, io.accept, 48);
AT(nccl_net_v10, io.isend, 80);
AT(nccl_net_v10, io.test, 104);
AT(nccl_net_v10, io.irecv_consumed, 144);
AT(nccl_net_v10, fuse_devices, 152);
SIZE(nccl_net_v10, 160);
AT(nccl_net_v11, io, 48);
AT(nccl_net_v11, finalize, 160);
SIZE(nccl_net_v11, 176);
AT(nccl_net_v12, io, 48);
AT(nccl_net_v12, finalize, 160);
SIZE(nccl_net_v12, 176);

AT(nccl_properties_v10, pointer_support, 24);
AT(nccl_properties_v10, speed_mbps, 36);
AT(nccl_properties_v10, max_receives, 52);
AT(nccl_properties_v10, fusion, 64);
AT(nccl_properties_v10, max_p2p_bytes, 88);
SIZE(nccl_properties_v10, 104);
AT(nccl_properties_v11, max_multi_requests, 104);
SIZE(nccl_properties_v11, 112);
AT(nccl_properties_v12, fusion, 64);
AT(nccl_properties_v12, max_p2p_bytes, 104);
AT(nccl_properties_v12, max_multi_requests, 120);
AT(nccl_properties_v12, plane, 126);
SIZE(nccl_properties_v12, 128);

AT(nccl_device_handle, needs_proxy_progress, 24);
SIZE(nccl_device_handle, 32);
AT(nccl_net_attributes, operations, 32);
SIZE(nccl_net_attributes, 44);

SIZE(nccl_profiler_v4, 48);
SIZE(nccl_profiler_v5, 48);

AT(nccl_event_v4, parent, 8);
AT(nccl_event_v4, rank, 16);
AT(nccl_event_v4, details.collective.sequence, 24);
AT(nccl_event_v4, details.collective.count, 56);
AT(nccl_event_v4, details.collective.datatype, 72);
AT(nccl_event_v4, details.collective.warps, 81);
AT(nccl_event_v4, details.collective.protocol, 96);
AT(nccl_event_v4, details.p2p.datatype, 40);
AT(nccl_event_v4, details.p2p.peer, 56);
AT(nccl_event_v4, details.p2p.channels, 60);
AT(nccl_event_v4, details.proxy_op.channel, 28);
AT(nccl_event_v4, details.proxy_op.peer, 32);
AT(nccl_event_v4, details.proxy_op.is_send, 44);
SIZE(nccl_event_v4, 104);
AT(nccl_event_v5, details, 24);
AT(nccl_event_v5, details.collective_call.is_captured, 64);
AT(nccl_event_v5, details.p2p_call.is_captured, 56);
AT(nccl_event_v5, collective.group, 104);
AT(nccl_event_v5, p2p.group, 64);
SIZE(nccl_event_v5, 112);
