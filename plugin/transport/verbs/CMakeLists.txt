tactus_library(verbs
  SOURCES endpoint.c gid.c memory.c port.c queue_pair.c receiver.c sender.c verbs.c
  LINKS tactus_transport_host)
