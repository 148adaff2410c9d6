tactus_library(verbs
  SOURCES
    discovery.c endpoint.c gid.c memory.c port.c queue_pair.c receiver.c sender.c settings.c verbs.c
  LINKS tactus_transport_host)
