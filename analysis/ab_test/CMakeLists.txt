tactus_library(ab_test SOURCES ab_test.c LINKS tactus_rpc)
