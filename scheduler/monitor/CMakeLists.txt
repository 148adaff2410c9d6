tactus_library(monitor
  SOURCES metrics.c monitor.c token.c
  LINKS tactus_account tactus_control tactus_input PkgConfig::MICROHTTPD PkgConfig::SODIUM Threads::Threads)
