tactus_library(health
  SOURCES chunks.c finding.c groups.c intake.c job_health.c late.c mismatch.c pace.c paths.c
          patience.c slow_network.c stall.c suspects.c waits.c
  LINKS tactus_wire)
