# For `promtool test rules`. Each alert has a series that must raise it, and one that must not.
rule_files: [../../../packaging/prometheus/tactus.rules.yml]
evaluation_interval: 15s
tests:
  - name: schedulers and agents
    interval: 1m
    input_series:
      - {series: 'up{job="tactus", instance="first"}', values: 1x15 0x15}
      - {series: 'up{job="tactus", instance="standby"}', values: 1x30}
      - {series: 'up{job="node", instance="other"}', values: 0x30}
      - {series: 'tactus_agents{job="tactus", instance="first"}', values: 100x15 stale}
      - {series: 'tactus_agents{job="tactus", instance="standby"}', values: 0x15 100x9 80x9}
    alert_rule_test:
      - {eval_time: 17m, alertname: TactusSchedulerDown}
      - eval_time: 19m
        alertname: TactusSchedulerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: tactus, instance: first}
            exp_annotations: {summary: The scheduler at first is gone or stuck}
      - {eval_time: 25m, alertname: TactusAgentsLost}
      - eval_time: 32m
        alertname: TactusAgentsLost
        exp_alerts:
          - exp_labels: {severity: warning, job: tactus}
            exp_annotations: {summary: Over a tenth of the agents have stopped reporting}

  - name: jobs
    interval: 1m
    input_series:
      - {series: 'tactus_job_lost_seconds_total{job_name="a", cause="job"}', values: 0+9x30}
      - {series: 'tactus_job_lost_seconds_total{job_name="a", cause="degraded_link"}', values: 0+6x30}
      - {series: 'tactus_job_lost_seconds_total{job_name="a", cause="pacing"}', values: 0+1x30}
      - {series: 'tactus_job_lost_seconds_total{job_name="b", cause="late_rank"}', values: 0+30x30}
      - {series: 'tactus_job_lost_seconds_total{job_name="b", cause="limit"}', values: 0+20x30}
      - {series: 'tactus_job_lost_seconds_total{job_name="b", cause="pacing"}', values: 0+6x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: TactusJobSlowedByNetwork
        exp_alerts:
          - exp_labels: {severity: info, job_name: a}
            exp_annotations:
              summary: Job a loses 25% of its time to the network
              description: "`tactus why a` says where."
      - eval_time: 20m
        alertname: TactusPacingCostsTime
        exp_alerts:
          - exp_labels: {severity: warning, job_name: b, cause: pacing}
            exp_annotations:
              summary: Job b is held for longer than other traffic needs
              description: "`tactus ctl trial` measures the gain or loss; `tactus ctl mode observe` stops pacing."

  - name: links
    interval: 1m
    input_series:
      - {series: 'tactus_link_capacity_ratio{link="dead"}', values: 0x30}
      - {series: 'tactus_link_capacity_ratio{link="flickering"}', values: 0.5x5 stale 0.5x5 stale 0.5x9}
      - {series: 'tactus_link_capacity_ratio{link="healed"}', values: 0.5x3 stale}
      - {series: 'tactus_link_outside_ratio{link="invaded"}', values: 0.5x30}
      - {series: 'tactus_link_outside_ratio{link="visited"}', values: 0.1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: TactusLinkDown
        exp_alerts:
          - exp_labels: {severity: warning, link: dead}
            exp_annotations: {summary: Link dead is down}
      - eval_time: 20m
        alertname: TactusLinkDegraded
        exp_alerts:
          - exp_labels: {severity: warning, link: flickering}
            exp_annotations: {summary: Link flickering has 50% of its speed}
      - eval_time: 20m
        alertname: TactusOutsideTraffic
        exp_alerts:
          - exp_labels: {severity: info, link: invaded}
            exp_annotations: {summary: Traffic that is no known job's takes 50% of link invaded}

  - name: losses
    interval: 1m
    input_series:
      - {series: 'tactus_telemetry_faults{instance="first"}', values: 2x30}
      - {series: 'tactus_telemetry_faults{instance="standby"}', values: 0x30}
      - {series: 'tactus_dropped_total{what="records"}', values: 0+100x30}
      - {series: 'tactus_dropped_total{what="messages"}', values: 0x5 7x25}
    alert_rule_test:
      - eval_time: 20m
        alertname: TactusTelemetryFault
        exp_alerts:
          - exp_labels: {severity: info, instance: first}
            exp_annotations: {summary: "Some counters cannot be used; `tactus status` says which"}
      - eval_time: 20m
        alertname: TactusDropping
        exp_alerts:
          - exp_labels: {severity: warning, what: records}
            exp_annotations: {summary: The scheduler keeps dropping records}

  - name: stalls
    interval: 15s
    input_series:
      - series: 'tactus_job_fault_seconds{job_name="a", state="stalled", cause="stopped", rank="0", host="h2"}'
        values: 5+15x20
      - series: >-
          tactus_job_fault_seconds{job_name="b", state="stalled", cause="dead_link", from_rank="0",
          from_host="h0", to_rank="1", to_host="h1", links="leaf0:spine1"}
        values: 5+15x20
      - series: 'tactus_job_fault_seconds{job_name="ending", state="stalled", cause="gone", rank="1", host="h1"}'
        values: _ 5 stale
      - series: 'tactus_job_fault_seconds{job_name="c", state="stalled", cause="not_launched", rank="3", host="h3"}'
        values: 5+15x20
      - series: 'tactus_job_fault_seconds{job_name="d", state="stalled", cause="unexplained"}'
        values: 5+15x20
      # Every scrape finds this one in one checkpoint or the next, each of over a minute.
      - series: 'tactus_job_fault_seconds{job_name="saving", state="stalled", cause="not_launched", rank="0", host="h0"}'
        values: 5+15x4 5+15x4 5+15x4 5+15x4 5+15x4
    alert_rule_test:
      - eval_time: 15s
        alertname: TactusJobStalled
        exp_alerts:
          - exp_labels: {severity: critical, job_name: a, state: stalled, cause: stopped, rank: 0, host: h2}
            exp_annotations:
              summary: "Job a is stalled: stopped, rank 0 on h2"
              description: "It has lasted 20 s. `tactus why` with the job's name says more."
          - exp_labels: {severity: critical, job_name: b, state: stalled, cause: dead_link, from_rank: 0,
                         from_host: h0, to_rank: 1, to_host: h1, links: "leaf0:spine1"}
            exp_annotations:
              summary: "Job b is stalled: dead_link, from rank 0 on h0 to rank 1 on h1, over leaf0:spine1"
              description: "It has lasted 20 s. `tactus why` with the job's name says more."
      - {eval_time: 2m45s, alertname: TactusJobKeptWaiting}
      - eval_time: 4m45s
        alertname: TactusJobKeptWaiting
        exp_alerts:
          - exp_labels: {severity: critical, job_name: c, state: stalled, cause: not_launched, rank: 3, host: h3}
            exp_annotations:
              summary: "Job c is stalled: not_launched, rank 3 on h3"
              description: "It has lasted 290 s. `tactus why` with the job's name says more."
          - exp_labels: {severity: critical, job_name: d, state: stalled, cause: unexplained}
            exp_annotations:
              summary: "Job d is stalled: unexplained"
              description: "It has lasted 290 s. `tactus why` with the job's name says more."
    promql_expr_test:
      - expr: max_over_time(ALERTS{job_name=~"saving|ending", alertstate="firing"}[10m])
        eval_time: 6m

  - name: stragglers and suspects
    interval: 1m
    input_series:
      - series: 'tactus_job_fault_seconds{job_name="{{ . }}", state="straggler", cause="late_rank", rank="2", host="h2"}'
        values: 30 90 150 stale 30 90 150 210
      - series: 'tactus_job_fault_seconds{job_name="brief", state="straggler", cause="slow_nic", rank="2", host="h2"}'
        values: _x4 30 90 stale
      - {series: 'tactus_suspect_jobs{kind="host", name="h2", cause="late_rank"}', values: 2x6 stale}
      - {series: 'tactus_suspect_age_seconds{kind="host", name="h2", cause="late_rank"}', values: 0x6 stale}
      - {series: 'tactus_suspect_jobs{kind="host", name="h2", cause="slow_nic"}', values: _x7 3}
      - {series: 'tactus_suspect_age_seconds{kind="host", name="h2", cause="slow_nic"}', values: _x7 0}
      - {series: 'tactus_suspect_jobs{kind="host", name="once", cause="late_rank"}', values: 1x7}
      - {series: 'tactus_suspect_age_seconds{kind="host", name="once", cause="late_rank"}', values: 0x7}
      - {series: 'tactus_suspect_jobs{kind="link", name="repaired", cause="slow_link"}', values: 4x7}
      - {series: 'tactus_suspect_age_seconds{kind="link", name="repaired", cause="slow_link"}', values: 600+60x7}
    alert_rule_test:
      - eval_time: 7m
        alertname: TactusJobStraggler
        exp_alerts:
          - exp_labels: {severity: warning, job_name: "{{ . }}", state: straggler, cause: late_rank, rank: 2, host: h2}
            exp_annotations:
              summary: "Job {{ . }} is slowed: late_rank, rank 2 on h2"
              description: "It has lasted 210 s. `tactus why` with the job's name says more."
      - eval_time: 7m
        alertname: TactusSuspect
        exp_alerts:
          - exp_labels: {severity: warning, kind: host, name: h2}
            exp_annotations:
              summary: 3 jobs blame the host h2
              description: "`tactus status` gives the cause, and how many tenants those jobs have."

  - name: a scrape with no token
    interval: 1m
    input_series:
      - {series: 'tactus_jobs_by_health{instance="public", state="stalled"}', values: 1x9}
      - {series: 'tactus_jobs_by_health{instance="trusted", state="stalled"}', values: 1x9}
      - {series: 'tactus_job_health_info{instance="trusted", state="stalled"}', values: 1x9}
      - {series: 'tactus_jobs_by_health{instance="standby", state="stalled"}', values: 0x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: TactusUnnamedJobStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: public, state: stalled}
            exp_annotations:
              summary: A job is stalled, and public names no job to Prometheus
              description: "`tactus status` names it. Have the scrape send the --metrics-token."
