# Linked into the plugin, so it may need nothing but the C runtime.
tactus_library(base
  SOURCES
    arena.c array.c bypass.c claim.c clock.c collective.c error.c estimate.c fair_table.c log.c
    map.c name.c output.c random.c text.c timers.c units.c
  LINKS m)
target_include_directories(tactus_base SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR} ${XXHASH_INCLUDE_DIRS})
