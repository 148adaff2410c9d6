tactus_library(paths SOURCES discovery.c socket_prober.c spread.c survey.c tracker.c LINKS tactus_gate tactus_wire)
