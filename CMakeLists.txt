cmake_minimum_required(VERSION 3.20)
project(tactus VERSION 0.2.0 LANGUAGES C)

option(TACTUS_TESTS "Build the tests and benchmarks (needs GoogleTest and GLPK)" OFF)
option(TACTUS_WERROR "Treat compiler warnings as errors" OFF)
option(TACTUS_FUZZ "Build the fuzzers (needs clang; see scripts/fuzz)" OFF)
set(TACTUS_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Install.cmake)

# Lowest layer first. A folder links only to folders above it in this list, and `scheduler` and
# `plugin` never link to each other.
add_subdirectory(common)
add_subdirectory(plugin)
add_subdirectory(scheduler)
add_subdirectory(sim)
add_subdirectory(cli)
add_subdirectory(packaging)

if(TACTUS_TESTS)
  enable_language(CXX)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TACTUS_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
