tactus_library(exporters
  SOURCES exposition.c harvest.c matching.c plan.c scrape.c
  LINKS tactus_counters tactus_fabric)

tactus_library(scraper
  SOURCES scraper.c
  LINKS tactus_exporters PkgConfig::CURL)
