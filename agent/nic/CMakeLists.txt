tactus_library(sampler
  SOURCES ethtool.c list.c reading.c sampler.c verbs_watch.c
  LINKS tactus_counters tactus_nic Threads::Threads)
