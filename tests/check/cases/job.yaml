apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: Training  # error: invalid name
  lables: {}  # error: did you mean "labels"?
  annotations:
    volcano.sh/max-cooldown-times: 3  # error: put it in quotes
    volcano.sh/sla-waiting-time: "30"  # error: a duration above zero
    pumice.dev/migrate: gnag  # error: did you mean "gang"?
    volcano.sh/preemptible: "true"  # warning: did you mean "volcano.sh/preemptable"?
spec:
  minAvailable: 5  # error: greater than total replicas
  maxRetry: -1  # error: must be at least 0
  plugins:
    env:
    pytoch: []  # error: did you mean "pytorch"?
    mpi: [--prot=22]  # error: unknown argument --prot
  policies:
    - event: PodFaild  # error: did you mean "PodFailed"?
      action: RestartJobs  # error: did you mean "RestartJob"?
  tasks:
    - name: worker
      replcas: 2  # error: did you mean "replicas"?
      minAvailable: 2
      template:
        metadata:
          creationTimestamp: null
          spec: {}  # error: unknown field "spec"
          labels:
            volcano.sh/cooldown-time: soon  # error: not a duration
          annotations:
            scheduling.koordinator.sh/reservation-affinity: "{"  # error: cannot be read
            volcano.sh/jdb-min-available: 0%  # error: a percentage from 1% to 99%
        spec:
          nodeselector: {a: b}  # error: did you mean "nodeSelector"?
          image: busybox  # error: does it belong under "containers"?
          quantumLinks: true  # warning: unless your Kubernetes is newer
          hostIPC: true
          tolerations:
            - {key: a, operator: exists}  # error: did you mean "Exists"?
          volumes:
            - {name: shm, emptyDir: {sizeLimit: 1000000}}
          containers:
            - name: main
              livenessProbe: {httpGet: {port: 80}, tcpSocket: {port: web}}
              resources:
                limit: {cpu: 0.5, memory: 1e9}  # error: did you mean "limits"?
                requests:
                  memory: 16GB  # error: is not a quantity
    - name: worker  # error: duplicated task name
      replicas: "1"  # error: take the quotes off
      dependsOn: {name: [loader]}  # error: unknown task
      template:
        spec: {}  # error: has no containers
