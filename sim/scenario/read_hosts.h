/* The names of hosts in a scenario, as nodes of its fabric. */
#pragma once

#include "common/input/node.h"
#include "model/topology/fabric.h"
#include "sim/trace/numbers.h"

bool read_host(const struct fabric *fabric, const struct node *node, uint32_t *host,
               struct error *error);
bool read_hosts(const struct fabric *fabric, const struct node *node, struct number_list *hosts,
                struct error *error);
