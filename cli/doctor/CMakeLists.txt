tactus_library(checkup
  SOURCES checkup.c daemons.c loading.c net_probe.c network.c nic_text.c rdma.c settings.c
  LINKS tactus_rpc tactus_gate tactus_json tactus_launch tactus_transport_host
)
