tactus_library(results
  SOURCES fold.c json.c outcome.c results.c table.c
  LINKS tactus_base tactus_json)
