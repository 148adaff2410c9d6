tactus_library(sampler
  SOURCES ethtool.c sampler.c sysfs.c verbs.c
  LINKS tactus_counters Threads::Threads ${CMAKE_DL_LIBS})
