tactus_library(traffic SOURCES link_loads.c maxmin.c router.c LINKS tactus_fabric)
