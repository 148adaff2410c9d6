tactus_library(attribution
  SOURCES accountant.c blame.c books.c cabling.c cause.c reading.c traffic.c wall_clock.c
  LINKS tactus_fabric tactus_wire Threads::Threads m)
