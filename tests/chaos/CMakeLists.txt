add_executable(chaos checks.c faults.c lan.c main.c proc.c site.c)
target_link_libraries(chaos PRIVATE tactus_testbed tactus_daemon tactus_gate)
add_dependencies(chaos tactus nccl-net-tactus tactus_standin_vendor)

add_library(chaos_defects MODULE defects.c)
target_link_libraries(chaos_defects PRIVATE ${CMAKE_DL_LIBS})
