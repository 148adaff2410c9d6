tactus_library(wire
  SOURCES cause.c codec.c health.c message.c mode.c path.c record.c validate.c
  LINKS tactus_base PkgConfig::MSGPACK ZLIB::ZLIB)
