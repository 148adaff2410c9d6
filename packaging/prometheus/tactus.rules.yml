# Alerts for a scheduler that Prometheus scrapes under the job name "tactus".
# Those on jobs need the scrape to send the --metrics-token of a scheduler that has keys.
# None needs to wake anyone: when Tactus fails, jobs run on uncoordinated.
groups:
  - name: tactus
    rules:
      - alert: TactusSchedulerDown
        expr: up{job="tactus"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler at {{ $labels.instance }} is gone or stuck"

      # Summed over schedulers, because agents that fail over are not lost.
      - alert: TactusAgentsLost
        expr: sum by (job) (tactus_agents) < 0.9 * sum by (job) (tactus_agents offset 15m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the agents have stopped reporting"

      - alert: TactusJobSlowedByNetwork
        expr: >
          sum without (cause) (rate(tactus_job_lost_seconds_total{
            cause=~"job|transfer|outside_traffic|degraded_link"}[5m])) > 0.2
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_name }} loses {{ $value | humanizePercentage }} of its time to the network"
          description: "`tactus why {{ $labels.job_name }}` says where."

      - alert: TactusPacingCostsTime
        expr: rate(tactus_job_lost_seconds_total{cause="pacing"}[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} is held for longer than other traffic needs"
          description: "`tactus ctl trial` measures the gain or loss; `tactus ctl mode observe` stops pacing."

      - alert: TactusLinkDown
        expr: tactus_link_capacity_ratio == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} is down"

      # An estimate comes and goes with the jobs that show it.
      - alert: TactusLinkDegraded
        expr: max_over_time(tactus_link_capacity_ratio[3m]) > 0 < 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} has {{ $value | humanizePercentage }} of its speed"

      - alert: TactusOutsideTraffic
        expr: avg_over_time(tactus_link_outside_ratio[3m]) > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Traffic that is no known job's takes {{ $value | humanizePercentage }} of link {{ $labels.link }}"

      - alert: TactusTelemetryFault
        expr: tactus_telemetry_faults > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Some counters cannot be used; `tactus status` says which"

      - alert: TactusDropping
        expr: rate(tactus_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler keeps dropping {{ $labels.what }}"
