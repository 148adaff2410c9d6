/* A list of NICs for a finding, such as "mlx5_0:1 (400Gbps), eth0". A zeroed one is empty. */
#pragma once

struct nic_text {
    char text[768];
};

/* The port and the rate are left out where they are 0. */
void nic_text_add(struct nic_text *nics, const char *name, int port, double rate_bps);
