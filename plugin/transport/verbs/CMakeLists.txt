# Only libibverbs' header is needed to build: the library is opened at run time.
tactus_library(verbs
  SOURCES endpoint.c gid.c library.c memory.c port.c queue_pair.c receiver.c sender.c verbs.c
  LINKS tactus_transport_host ${CMAKE_DL_LIBS})
target_include_directories(tactus_verbs SYSTEM PUBLIC ${VERBS_INCLUDE_DIR})
