tactus_library(period SOURCES fit.c period.c LINKS tactus_base m)
