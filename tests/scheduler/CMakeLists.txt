
find_library(GLPK_LIBRARY glpk REQUIRED)
tactus_test(engine
  SOURCES
    engine/engine_test.cc
    engine/estimator_test.cc
    engine/hops_test.cc
    engine/property_test.cc
    engine/transfer_test.cc
    policy/sharing_test.cc
    policy/tactus_test.cc
  LINKS tactus_engine ${GLPK_LIBRARY}
  NEEDS tactus
)
tactus_test(daemon THREADED
  SOURCES
    account/accountant_test.cc
    account/why_test.cc
    agent/host_nics_test.cc
    agent/host_test.cc
    agent/probe_test.cc
    agent/tenant_test.cc
    control/channel_test.cc
    control/keys_test.cc
    control/local_users_test.cc
    daemon/access_test.cc
    daemon/cheating_test.cc
    daemon/economy_test.cc
    daemon/errands_test.cc
    daemon/fairness_test.cc
    daemon/hosts_test.cc
    daemon/nics_test.cc
    daemon/recorder_test.cc
    daemon/rotation_test.cc
    daemon/scheduler_test.cc
    daemon/service_test.cc
    daemon/settings_test.cc
    daemon/state_file_test.cc
    daemon/tenant_settings_test.cc
    monitor/monitor_test.cc
    # The clients of the daemons.
    ../cli/pipe_test.cc
    ../plugin/api_test.cc
  LINKS tactus_agent tactus_daemon tactus_transfer
  NEEDS tactus
)
add_library(flapping_verbs MODULE telemetry/flapping_verbs.c)
tactus_test(telemetry THREADED
  SOURCES
    telemetry/links_test.cc
    telemetry/live_test.cc
    telemetry/matching_test.cc
    telemetry/port_test.cc
    telemetry/reader_test.cc
  LINKS tactus_agent tactus_daemon
  NEEDS tactus tactus_embedded_agent flapping_verbs
)
