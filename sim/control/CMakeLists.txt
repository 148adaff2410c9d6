tactus_library(real_control
  SOURCES lan.c real.c sender.c sender_set.c site.c site_agent.c site_scheduler.c
  LINKS tactus_agent tactus_scheduler tactus_fluid)
