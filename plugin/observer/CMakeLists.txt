tactus_library(observer
  SOURCES
    active.c communicator.c connection.c drain.c launch.c launcher.c nics.c numbering.c observer.c
    report.c send.c volume.c
  LINKS tactus_client)
