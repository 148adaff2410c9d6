// The inside of a host, as NCCL_TOPO_FILE describes it.
#pragma once

#include "tests/conformance/harness/network.h"

// GPUs that NVLink joins, each behind a PCI switch of its own. The NICs can reach GPU memory, and
// are dealt out evenly to those switches, from the first. A GPU with no NIC beside it sends by PXN.
std::string nccl_topology(int gpus, const Words &nics);
