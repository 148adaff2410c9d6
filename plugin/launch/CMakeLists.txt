tactus_library(launch
  SOURCES child.c launch.c nccl.c probe.c
  LINKS tactus_nccl ${CMAKE_DL_LIBS}
)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(tactus_launch PRIVATE INSTALLED_LIBRARIES="${libraries}")
