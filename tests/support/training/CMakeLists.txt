add_library(training_model STATIC chunks.c cluster.c job.c pages.c program.c run.c)
target_link_libraries(training_model PUBLIC tactus_agent tactus_daemon)
