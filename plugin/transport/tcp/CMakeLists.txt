tactus_library(tcp SOURCES device.c outgoing.c receiver.c sender.c subflows.c tcp.c
  LINKS tactus_steered tactus_transport_host)
