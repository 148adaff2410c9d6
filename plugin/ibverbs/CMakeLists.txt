# Shared and not a module, so that it has a soname by which the plugin can find it once loaded.
add_library(tactus_verbs_stand_in SHARED stand_in.c)
set_target_properties(tactus_verbs_stand_in PROPERTIES OUTPUT_NAME tactus-verbs)
tactus_link_for_jobs(tactus_verbs_stand_in)
target_link_libraries(tactus_verbs_stand_in PRIVATE
  -Wl,--push-state,--no-as-needed,-l:libibverbs.so.1,--pop-state)

file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/steer)
file(CREATE_LINK ../libtactus-verbs.so ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/steer/libibverbs.so SYMBOLIC)

tactus_install_for_jobs(tactus_verbs_stand_in)
install(CODE [[
  if(NOT IS_SYMLINK "$ENV{DESTDIR}${folder}/tactus/steer/libibverbs.so")
    file(MAKE_DIRECTORY "$ENV{DESTDIR}${folder}/tactus/steer")
    file(CREATE_LINK "../${name}" "$ENV{DESTDIR}${folder}/tactus/steer/libibverbs.so" SYMBOLIC)
  endif()
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/tactus/steer/libibverbs.so")
]] COMPONENT runtime)
