tactus_library(rehearsal
  SOURCES cluster.c console.c folder.c greeting.c injector.c instruction.c rehearsal.c
  LINKS tactus_testbed)
