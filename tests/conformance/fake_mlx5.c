/* The two calls of libmlx5 by which a live queue pair moves. They move nothing, and only say so. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

bool mlx5dv_is_supported(void *device);
int mlx5dv_modify_qp_udp_sport(void *pair, uint16_t port);

bool mlx5dv_is_supported(void *device)
{
    return device;
}

int mlx5dv_modify_qp_udp_sport(void *pair, uint16_t port)
{
    if (!pair || getenv("FAKE_MLX5_REFUSES"))
        return EOPNOTSUPP;
    fprintf(stderr, "moved to port %u\n", port);
    return 0;
}
