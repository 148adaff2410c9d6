tactus_library(staging
  SOURCES
    batch.c committer.c copier.c destination.c existing.c filesystem.c guard.c list.c mounts.c
    origin.c pacer.c partial.c permissions.c pipe.c sharing.c staging.c version.c waiter.c
  LINKS tactus_input tactus_transfer PkgConfig::XXHASH Threads::Threads)
