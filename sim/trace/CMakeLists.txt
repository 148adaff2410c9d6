add_custom_command(
  OUTPUT chakra.pb-c.c chakra.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. chakra.proto
  DEPENDS chakra.proto)
tactus_library(chakra_messages SOURCES chakra.pb-c.c LINKS PkgConfig::PROTOBUF_C)
target_include_directories(tactus_chakra_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

tactus_library(trace
  SOURCES aicb.c call_log.c chakra.c chakra_graph.c finish.c group.c inspector.c interleave.c
          iteration.c json_repair.c json_stream.c kineto_reader.c kineto_calls.c kineto_events.c
          kineto_groups.c kineto_json.c kineto_omissions.c line_prefix.c load.c log_calls.c
          log_copies.c log_groups.c log_owners.c log_ranks.c log_runs.c merge.c nccl_line.c
          nccl_log.c numbers.c rank.c repeats.c sends.c step_cycle.c trace.c typical.c
  LINKS tactus_chakra_messages tactus_fabric tactus_input tactus_period PkgConfig::YAJL)
