/*
 * The lists of NCCL_SOCKET_IFNAME and NCCL_IB_HCA: prefixes of names, separated by commas, each
 * with an optional ":port". A leading '^' excludes what is listed, and a '=' after that asks for
 * whole names.
 */
#pragma once

#include <stdbool.h>

#define SELECTOR_ANY_PORT (-1)

/* A NULL or empty list admits everything. */
bool selector_admits(const char *list, const char *name, int port);

/*
 * The same, given the port that "mlx5_0:" means. An older NCCL reads it as 0, which matches none.
 */
bool selector_admits_as(const char *list, const char *name, int port, int empty_port);
