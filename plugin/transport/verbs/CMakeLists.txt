tactus_library(verbs
  SOURCES
    bank.c bank_server.c discovery.c endpoint.c gid.c memory.c port.c queue_pair.c receiver.c
    sender.c settings.c subflows.c verbs.c
  LINKS tactus_steered tactus_transport_host)
