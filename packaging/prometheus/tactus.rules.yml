# Alerts for a scheduler that Prometheus scrapes under the job name "tactus".
# Those on jobs and suspects need the scrape to send the scheduler's --metrics-token.
groups:
  # An alert is raised for each culprit, so have Alertmanager group them by job_name and tenant.
  - name: tactus-health
    rules:
      # A sound job never shows these causes for long.
      - alert: TactusJobStalled
        expr: tactus_job_fault_seconds{cause=~"stopped|gone|mismatch|dead_nic|dead_link"}
        for: 15s
        labels: {severity: critical}
        annotations: &fault
          summary: >-
            Job {{ $labels.job_name }}
            {{ if eq $labels.state "stalled" }}is stalled{{ else }}is slowed{{ end }}: {{ $labels.cause }}
            {{- if $labels.rank }}, rank {{ $labels.rank }} on {{ $labels.host }}{{ end }}
            {{- if $labels.from_rank }}, from rank {{ $labels.from_rank }} on {{ $labels.from_host }}
            to rank {{ $labels.to_rank }} on {{ $labels.to_host }}{{ end }}
            {{- if $labels.links }}, over {{ $labels.links }}{{ end }}
          description: >-
            It has lasted {{ $value | printf "%.0f" }} s. `tactus why` with the job's name says more.

      # A rank that saves a checkpoint alone looks the same, so this waits three minutes in all. Part
      # of that is in the expression, or scrapes could take several short waits for a long one.
      - alert: TactusJobKeptWaiting
        expr: >
          tactus_job_fault_seconds{state="stalled", cause!~"stopped|gone|mismatch|dead_nic|dead_link"} > 60
        for: 2m
        labels: {severity: critical}
        annotations: *fault

      # A straggler near the threshold comes and goes.
      - alert: TactusJobStraggler
        expr: last_over_time(tactus_job_fault_seconds{state="straggler"}[2m])
        for: 5m
        labels: {severity: warning}
        annotations: *fault

      # A suspect is listed for an hour, but the alert ends sooner once jobs stop blaming it.
      - alert: TactusSuspect
        expr: max without (cause) (tactus_suspect_jobs >= 2 and tactus_suspect_age_seconds < 900)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs blame the {{ $labels.kind }} {{ $labels.name }}"
          description: "`tactus status` gives the cause, and how many tenants those jobs have."

      # Without the token, none of the alerts above can be raised.
      - alert: TactusUnnamedJobStalled
        expr: >
          tactus_jobs_by_health{state="stalled"} > 0
          unless on (job, instance) tactus_job_health_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job is stalled, and {{ $labels.instance }} names no job to Prometheus"
          description: "`tactus status` names it. Have the scrape send the --metrics-token."

  # None of these needs to wake anyone: when Tactus fails, jobs run on uncoordinated.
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
