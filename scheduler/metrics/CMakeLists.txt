tactus_library(monitor
  SOURCES exposition.c health_metrics.c metrics.c monitor.c token.c
  LINKS tactus_attribution tactus_rpc tactus_input PkgConfig::MICROHTTPD PkgConfig::SODIUM Threads::Threads)
