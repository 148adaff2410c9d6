tactus_library(traffic SOURCES maxmin.c LINKS tactus_fabric)
