tactus_library(gate SOURCES connection_entry.c doorbell.c gate.c page.c LINKS tactus_base)
