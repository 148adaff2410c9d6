tactus_use_old_glibc()

# Lowest layer first.
add_subdirectory(nccl)
add_subdirectory(client)
add_subdirectory(ibverbs)
add_subdirectory(steering)
add_subdirectory(transport)
add_subdirectory(api)

# These two are for `tactus run` and `tactus doctor`, and are never loaded into a job.
add_subdirectory(launch)
add_subdirectory(doctor)

# A chunk passes through all of the rest, right after a system call has cooled the caches. Optimised
# as one unit, its path is a few short functions that lie together.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT TACTUS_SANITIZE)
  add_compile_options(-flto -fno-plt)
  add_link_options(-flto -flto-partition=one)
endif()
add_subdirectory(observer)
add_subdirectory(shim)
add_subdirectory(exports)
