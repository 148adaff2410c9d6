add_subdirectory(nic)
add_subdirectory(paths)

tactus_library(agent
  SOURCES agent.c channel_line.c gap_predictor.c host.c host_nics.c interval.c iterations.c listener.c
          member.c outbox.c page_connections.c pinger.c position.c process.c process_state.c
          settings_relay.c
          tenant.c transfer.c uplink.c worker.c
  LINKS tactus_rpc tactus_gate tactus_paths tactus_sampler)

# The same agent, for the plugin to load into a job whose host runs none.
tactus_library(embedded SOURCES embedded.c LINKS tactus_agent Threads::Threads)
add_library(tactus_embedded_agent MODULE $<TARGET_OBJECTS:tactus_embedded>)
set_target_properties(tactus_embedded_agent PROPERTIES OUTPUT_NAME tactus-agent)
target_link_libraries(tactus_embedded_agent PRIVATE tactus_agent Threads::Threads)
target_link_options(tactus_embedded_agent PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
tactus_install_for_jobs(tactus_embedded_agent)
