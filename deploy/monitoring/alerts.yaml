# Prometheus alert rules for one Pumice installation. See docs/monitoring.md.
groups:
  - name: pumice
    rules:
      - alert: PumiceNoLeader
        expr: absent(pumice_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Pumice replica leads, so nothing is scheduled. Check the pods and who holds the Lease.
      - alert: PumiceCoreStuck
        expr: pumice_core_responding == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The leader takes over 5 s to answer. Check its CPU and its log.
      - alert: PumiceBindsFailing
        expr: |
          sum(rate(pumice_binds_total{result="failed"}[5m])) / sum(rate(pumice_binds_total[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 10% of binds fail. The pods' events say why.
      - alert: PumiceApiErrors
        expr: |
          sum(rate(pumice_api_requests_total{code=~"0|401|429|5.."}[5m]))
            / sum(rate(pumice_api_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of requests to the API server fail or are throttled.
      - alert: PumiceWritesBackedUp
        expr: pumice_write_queue_depth{lane=~"bind|control"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1,000 writes wait in the lane {{ $labels.lane }}. Check the API server's flow control."
      - alert: PumiceConfigurationInvalid
        expr: pumice_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The scheduler configuration is bad, and a restart would fail. The log names the mistake.
      - alert: PumiceJobWaitsLong
        expr: max by (queue_name) (pumice_oldest_wait_seconds) > 6 * 3600
        for: 10m
        labels: {severity: info}
        annotations:
          summary: 'A job in queue "{{ $labels.queue_name }}" has waited over 6 hours. Ask pumice why.'
      - alert: PumiceGpusStranded
        expr: sum by (resource) (pumice_stranded_gpus) / sum by (resource) (pumice_allocatable_gpus) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of {{ $labels.resource }} is free, yet fits no waiting pod. Try pumice defrag."
      - alert: PumiceEvictionStorm
        expr: |
          sum by (rule) (increase(pumice_evictions_total{rule!~"job_end|job_scale_down"}[15m])) > 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The rule {{ $labels.rule }} keeps evicting over 500 pods in 15 minutes."
