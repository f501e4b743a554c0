# For teams that share a GPU cluster. To change it, copy it and pass the copy to --scheduler-conf.
actions: enqueue, allocate, backfill, reclaim, preempt
tiers:
  - plugins:
      - name: priority
      # With a say on victims, gang would let equals take each other's surplus pods.
      - {name: gang, enablePreemptable: false, enableReclaimable: false}
      - name: conformance
      - name: pdb
      - name: cdp
  # There is no overcommit, since a job that is not admitted can evict nobody.
  - plugins:
      # Beside capacity, so that an overdue job is not admitted past its queue's capability.
      - name: sla
        arguments:
          sla-waiting-time: 30m
      - {name: capacity, enableHierarchy: true}
      - name: predicates
      - name: nodeorder
        arguments:
          leastrequested.weight: 0
      - name: deviceshare
        arguments:
          deviceshare.VGPUEnable: true
      - name: fragmentation
      # Decides in a cluster without GPUs.
      - name: binpack
        arguments:
          binpack.weight: 10
          binpack.resources: nvidia.com/gpu
          binpack.resources.nvidia.com/gpu: 10
      - name: network-topology-aware
        arguments:
          hypernode.binpack.resources: nvidia.com/gpu
          hypernode.binpack.resources.nvidia.com/gpu: 10
