tactus_library(placement SOURCES placer.c LINKS tactus_fabric)
