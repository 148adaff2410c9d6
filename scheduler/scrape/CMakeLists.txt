tactus_library(exporters
  SOURCES config.c exposition.c matching.c parser.c scrape.c
  LINKS tactus_counters tactus_fabric)

tactus_library(scraper
  SOURCES scraper.c
  LINKS tactus_exporters PkgConfig::CURL)
