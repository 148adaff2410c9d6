"""A small model under DDP or FSDP, stepped eagerly or by replaying a CUDA graph.

It is deterministic, and with two ranks a sum does not depend on its order. So two runs must agree
to the last bit.
"""

from __future__ import annotations

from typing import Any

import torch
import torch._dynamo  # DDP and the optimizer import this, and it is as slow as torch itself.
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

from .messages import Assignment
from .plan import HOSTS

WIDTH = 1024
BATCH = 64
# Each layer has 4 MB of weights. FSDP sends them one and a half times as often as DDP does.
LAYERS = {"ddp": 4, "fsdp": 3}


def join(assignment: Assignment) -> torch.device:
    device = torch.device(assignment.device)
    store = dist.FileStore(assignment.store_path, len(HOSTS))
    group = {"store": store, "rank": assignment.rank, "world_size": len(HOSTS)}
    if device.type == "cpu":
        dist.init_process_group("gloo", **group)
        return device
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device, **group)
    # DDP can be captured only if it was built and warmed up off the default stream.
    torch.cuda.set_stream(torch.cuda.Stream(device))
    return device


def replicate(model: nn.Sequential, device: torch.device) -> nn.Module:
    device_ids = [device] if device.type == "cuda" else None
    return nn.parallel.DistributedDataParallel(model, device_ids=device_ids, bucket_cap_mb=4)


def shard(model: nn.Sequential, device: torch.device) -> nn.Module:
    # A mesh of its own might bring a second process group, with a second sequence number.
    mesh = DeviceMesh.from_group(dist.group.WORLD, device.type)
    for layer in model[:-1]:
        fully_shard(layer, mesh=mesh)
    fully_shard(model, mesh=mesh)
    return model


class Training:
    def __init__(self, assignment: Assignment) -> None:
        tenant, device = assignment.tenant, join(assignment)
        torch.manual_seed(0)
        layers = [nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(LAYERS[tenant])]
        parallelize = replicate if tenant == "ddp" else shard
        self.model = parallelize(nn.Sequential(*layers).to(device), device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1.0)
        # With data of its own, a rank's losses depend on every gradient that its peer sends.
        torch.manual_seed(1 + assignment.rank)
        self.inputs = torch.randn(BATCH, WIDTH).to(device)
        self.targets = torch.rand(BATCH, WIDTH).to(device)
        self.graph: Any = None
        self.graph_loss: Any = None
        self.replays = 0

    def issue_step(self) -> torch.Tensor:
        loss = nn.functional.mse_loss(self.model(self.inputs), self.targets)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=True)
        return loss.detach()

    def capture(self) -> None:
        self.graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        # In the default mode, a call to CUDA from PyTorch's watchdog thread would end the capture.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.graph_loss = self.issue_step()

    def step(self) -> float:
        """Returns the loss, once the whole step is done."""
        if self.graph is None:
            return float(self.issue_step())
        self.graph.replay()
        self.replays += 1
        return float(self.graph_loss)

    def parameter_checksum(self) -> int:
        shards = (getattr(each, "to_local", each.detach)() for each in self.model.parameters())
        return sum(int(shard.detach().cpu().view(torch.int32).sum()) for shard in shards)

    def close(self) -> None:
        # NCCL does not destroy a communicator while a graph still uses it.
        if self.graph is not None:
            self.graph.reset()
            torch.cuda.synchronize()
        dist.destroy_process_group()
