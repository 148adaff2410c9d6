tactus_test(staging THREADED
  SOURCES content_test.cc copy_test.cc guard_test.cc list_test.cc permissions_test.cc
    sharing_test.cc waiter_test.cc
  LINKS tactus_staging
  NEEDS tactus
)
