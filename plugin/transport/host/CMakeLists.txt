# What our own transports both need of the host: its interfaces, and a way to meet a peer.
tactus_library(transport_host
  SOURCES address.c fault.c interface.c rendezvous.c retry.c selector.c
  LINKS tactus_nccl tactus_nic)
