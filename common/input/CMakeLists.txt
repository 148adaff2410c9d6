tactus_library(input
  SOURCES document.c foreign.c gunzip.c hostlist.c lookalike.c node.c notes.c source.c
  LINKS tactus_base PkgConfig::YAML ZLIB::ZLIB)
