# A master that runs a command on two workers over ssh. The Job completes when the master does.
#
#   kubectl apply -f examples/mpi.yaml
#   kubectl get configmap hostnames-svc -o yaml  # the host lists
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hostnames
spec:
  plugins:
    mpi: []  # brings svc and ssh with it
  tasks:
    - name: master
      replicas: 1
      policies:
        - {event: TaskCompleted, action: CompleteJob}
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 30s  # read only by the simulated nodes of `pumice up`
        spec:
          restartPolicy: OnFailure  # the workers may not be listening yet
          containers:
            - name: main
              image: volcanosh/example-mpi:0.0.3  # any image with Open MPI and sshd
              command: [mpiexec, --allow-run-as-root, --host, $(MPI_HOST), -np, "2", hostname]
              resources:
                requests: {cpu: 1}
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: main
              image: volcanosh/example-mpi:0.0.3
              command: [sh, -c, mkdir -p /run/sshd && exec /usr/sbin/sshd -D]
              resources:
                requests: {cpu: 1}
