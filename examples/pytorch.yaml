# A master and two workers that add up their ranks with torch.distributed.
#
#   kubectl apply -f examples/pytorch.yaml
#   kubectl get pod all-reduce-worker-0 -o yaml  # MASTER_ADDR, MASTER_PORT, WORLD_SIZE and RANK
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: all-reduce
spec:
  plugins:
    pytorch: [--port=23456]  # brings svc with it
  policies:
    - {event: PodFailed, action: RestartJob}
  tasks:
    - name: master
      replicas: 1
      template: &trainer
        metadata:
          annotations:
            pumice.dev/run-for: 30s  # read only by the simulated nodes of `pumice up`
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              command:
                - python
                - -c
                - |
                  import torch, torch.distributed as dist
                  dist.init_process_group("gloo")
                  total = torch.tensor([dist.get_rank()])
                  dist.all_reduce(total)
                  print(total.item())
              resources:
                requests: {cpu: 1}
    - name: worker
      replicas: 2
      template: *trainer
