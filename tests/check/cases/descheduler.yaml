apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
dryrun: true  # error: did you mean "dryRun"?
maxNoOfPodsToEvictTotal: many  # error: Expected `int
deschedulingInterval: soon  # error: not a duration
profiles:
  - name: main
    plugins:
      balance:
        enabled:
          - name: LowNodeLaod  # error: did you mean "LowNodeLoad"?
          - name: Defragment
    pluginConfig:
      - name: MigrationController
        args:
          defaultJobTtl: 5m  # error: did you mean "defaultJobTTL"?
      - name: Defragment
        args:
          minWiat: 5m  # error: did you mean "minWait"?
