add_executable(health_bench alarms.c faults.c jobs.c main.c messages.c reviews.c scale.c)
target_link_libraries(health_bench PRIVATE training_model)
target_link_options(health_bench PRIVATE LINKER:--wrap=job_health_review)
