# Linked into the plugin, so it may need nothing but the C runtime. Only libibverbs' header is needed
# to build: the library is opened at run time.
tactus_use_old_glibc()
tactus_library(nic SOURCES nic.c sysfs.c verbs_library.c LINKS tactus_base ${CMAKE_DL_LIBS})
target_include_directories(tactus_nic SYSTEM PUBLIC ${VERBS_INCLUDE_DIR})
