# Language level, warnings and output folders, and the one way to declare a library.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE TACTUS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wconversion;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla>")
# Lets the plugin take from common/ only the functions that it calls.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-ffunction-sections>)
if(TACTUS_WERROR)
  add_compile_options(-Werror)
endif()
if(TACTUS_SANITIZE)
  add_compile_options(-fsanitize=${TACTUS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TACTUS_SANITIZE})
endif()

# tactus_library(NAME SOURCES file... [LINKS target...]) declares the static library tactus_NAME.
function(tactus_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(tactus_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(tactus_${name} PUBLIC ${ARG_LINKS})
endfunction()

# For a folder whose code is linked into the plugin. A sanitizer must intercept the newest version
# of each function, so it is left out there.
function(tactus_use_old_glibc)
  if(NOT TACTUS_SANITIZE)
    add_compile_options("SHELL:-include ${PROJECT_SOURCE_DIR}/common/old_glibc.h")
  endif()
endfunction()

# tactus_link_for_jobs(TARGET) links a library that is loaded into other people's programs. It
# exports only what the folder's exports.map lists.
function(tactus_link_for_jobs target)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs
    # NCCL unloads a plugin with the last communicator, but our page and fork handler must stay.
    LINKER:-z,nodelete
    # Drops the agent's half of common/, and with it the newer C library that it needs.
    LINKER:--gc-sections LINKER:--as-needed)
  if(NOT TACTUS_SANITIZE)
    # Where glibc before 2.34 keeps the functions in old_glibc.h.
    target_link_libraries(${target} PRIVATE
      -Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state)
  endif()
endfunction()
