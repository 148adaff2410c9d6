tactus_library(shim
  SOURCES choice.c device.c intercept.c object.c shim.c tables.c
  LINKS tactus_observer tactus_tcp tactus_verbs tactus_wrapped)
