tactus_library(training SOURCES rank.c training.c LINKS tactus_histogram tactus_scenario)
