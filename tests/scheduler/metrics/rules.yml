# For `promtool test rules`. Each alert has a series that must raise it, and one that must not.
rule_files: [../../../packaging/prometheus/tactus.rules.yml]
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
