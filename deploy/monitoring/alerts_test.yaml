# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pumice_leader{pod="a"}', values: 1x10 0x20}
      - {series: 'pumice_leader{pod="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: PumiceNoLeader, eval_time: 10m}
      - alertname: PumiceNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Pumice replica leads, so nothing is scheduled. Check the pods and who holds the Lease.
  - interval: 1m
    input_series:
      - {series: 'pumice_core_responding', values: 1 0 1x8 0x20}
    alert_rule_test:
      - {alertname: PumiceCoreStuck, eval_time: 2m}
      - alertname: PumiceCoreStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The leader takes over 5 s to answer. Check its CPU and its log.
  - interval: 1m
    input_series:
      - {series: 'pumice_binds_total{result="bound"}', values: 0+100x60}
      - {series: 'pumice_binds_total{result="failed"}', values: 0+1x30 80+50x30}
    alert_rule_test:
      - {alertname: PumiceBindsFailing, eval_time: 30m}
      - alertname: PumiceBindsFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 10% of binds fail. The pods' events say why.
  - interval: 1m
    input_series:
      - {series: 'pumice_api_requests_total{code="409"}', values: 0+100x60}
      - {series: 'pumice_api_requests_total{code="503"}', values: 0x30 50+50x30}
    alert_rule_test:
      - {alertname: PumiceApiErrors, eval_time: 30m}
      - alertname: PumiceApiErrors
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 10% of requests to the API server fail or are throttled.
  - interval: 1m
    input_series:
      - {series: 'pumice_write_queue_depth{lane="event"}', values: 5000x60}
      - {series: 'pumice_write_queue_depth{lane="bind"}', values: 0x30 5000x30}
    alert_rule_test:
      - {alertname: PumiceWritesBackedUp, eval_time: 30m}
      - alertname: PumiceWritesBackedUp
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, lane: bind}
            exp_annotations:
              summary: Over 1,000 writes wait in the lane bind. Check the API server's flow control.
  - interval: 1m
    input_series:
      - {series: 'pumice_config_last_reload_successful', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: PumiceConfigurationInvalid, eval_time: 10m}
      - alertname: PumiceConfigurationInvalid
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The scheduler configuration is bad, and a restart would fail. The log names the mistake.
  - interval: 1m
    input_series:
      - {series: 'pumice_oldest_wait_seconds{queue_name="a"}', values: 19800+60x60}
    alert_rule_test:
      - {alertname: PumiceJobWaitsLong, eval_time: 30m}
      - alertname: PumiceJobWaitsLong
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: info, queue_name: a}
            exp_annotations:
              summary: A job in queue "a" has waited over 6 hours. Ask pumice why.
  - interval: 1m
    input_series:
      - {series: 'pumice_allocatable_gpus{resource="nvidia.com/gpu"}', values: 100x90}
      - {series: 'pumice_stranded_gpus{resource="nvidia.com/gpu"}', values: 5x40 20x50}
    alert_rule_test:
      - {alertname: PumiceGpusStranded, eval_time: 40m}
      - alertname: PumiceGpusStranded
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, resource: nvidia.com/gpu}
            exp_annotations:
              summary: Over 10% of nvidia.com/gpu is free, yet fits no waiting pod. Try pumice defrag.
  - interval: 1m
    input_series:
      - {series: 'pumice_evictions_total{rule="job_end"}', values: 0+100x90}
      - {series: 'pumice_evictions_total{rule="preempt"}', values: 0+1x40 140+100x50}
    alert_rule_test:
      - {alertname: PumiceEvictionStorm, eval_time: 40m}
      - alertname: PumiceEvictionStorm
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, rule: preempt}
            exp_annotations:
              summary: The rule preempt keeps evicting over 500 pods in 15 minutes.
