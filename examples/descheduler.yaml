# pumice run --descheduler-conf examples/descheduler.yaml
apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 1m
dryRun: true # Read the log, then remove this line.
maxNoOfPodsToEvictTotal: 10
profiles:
- name: default
  plugins:
    deschedule:
      enabled:
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsHavingTooManyRestarts
    balance:
      enabled:
      - name: LowNodeLoad
  pluginConfig:
  - name: RemovePodsViolatingNodeTaints
    args:
      includedTaints: [example.com/gpu-fault]
  - name: RemovePodsHavingTooManyRestarts
    args:
      podRestartThreshold: 20
  - name: LowNodeLoad # Needs koordlet or metrics-server.
    args:
      lowThresholds: {cpu: 30, memory: 50}
      highThresholds: {cpu: 75, memory: 85}
      evictableNamespaces: {exclude: [kube-system]}
