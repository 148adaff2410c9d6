add_subdirectory(scrape)
add_subdirectory(metrics)

tactus_library(daemon
  SOURCES daemon.c dispatch.c errands.c feeds.c flows.c journal.c lane.c ledger.c links.c nics.c query.c recorder.c reload.c
    preamble.c record_file.c record_writer.c
    request.c roster.c scheduler.c settings.c settings_file.c settings_sync.c status.c
    access.c bookkeeper.c hosts.c job_choice.c quota.c status_tenants.c why.c
  LINKS tactus_attribution tactus_rpc tactus_engine tactus_monitor tactus_policy tactus_scraper Threads::Threads)
