tactus_library(nccl
  SOURCES layout.c library.c logger.c properties.c settings.c variable.c
  LINKS tactus_base)
