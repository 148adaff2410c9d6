tactus_library(doctor
  SOURCES daemons.c doctor.c loading.c net_probe.c network.c rdma.c settings.c steering.c
  LINKS tactus_gate tactus_launch tactus_rpc tactus_transport_host)
