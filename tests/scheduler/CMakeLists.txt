tactus_test(daemon THREADED
  SOURCES
    ../analysis/attribution/attributor_test.cc
    ../analysis/attribution/why_test.cc
    ../agent/host_nics_test.cc
    ../agent/host_test.cc
    ../agent/pinger_test.cc
    ../agent/tenant_test.cc
    ../common/rpc/channel_test.cc
    ../common/rpc/keys_test.cc
    ../common/rpc/local_users_test.cc
    access_test.cc
    cheating_test.cc
    economy_test.cc
    fairness_test.cc
    hosts_test.cc
    nics_test.cc
    recorder_test.cc
    rotation_test.cc
    scheduler_test.cc
    service_test.cc
    settings_test.cc
    state_file_test.cc
    tenant_settings_test.cc
    transfer_test.cc
    metrics/monitor_test.cc
    # The clients of the daemons.
    ../cli/pipe_test.cc
    ../plugin/api_test.cc
  LINKS tactus_agent tactus_daemon tactus_transfer
  NEEDS tactus
)
add_library(flapping_verbs MODULE ../agent/nic/flapping_verbs.c)
tactus_test(telemetry THREADED
  SOURCES
    links_test.cc
    telemetry_test.cc
    scrape/matching_test.cc
    ../model/counters/port_test.cc
    ../agent/nic/reader_test.cc
  LINKS tactus_agent tactus_daemon
  NEEDS tactus tactus_embedded_agent flapping_verbs
)
