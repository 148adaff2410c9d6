/*
 * Steers NCCL's own IB transport, through the stand-in for libibverbs (plugin/ibverbs/hooks.h). A
 * RoCE card derives a queue pair's UDP source port from its flow label, which NCCL leaves at 0. So
 * each pair that NCCL connects for sending gets a label. An mlx5 card can also change the port
 * later.
 *
 * Whatever fails here, the real call goes through as NCCL made it.
 */
#pragma once

/* Takes the stand-in's hooks, if NCCL has loaded it. Call before NCCL connects. */
void flow_label_attach(void);
