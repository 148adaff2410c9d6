tactus_library(counters SOURCES batcher.c port.c LINKS tactus_wire)
