apiVersion: v1
kind: List
items:
  - apiVersion: &version scheduling.volcano.sh/v1beta1
    kind: Queue
    metadata: {name: research}
    spec:
      weight: 0  # error: must be at least 1
      capability: {cpu: 8}
      deserved:
        cpu: 2  # error: adds up to 4
  - apiVersion: *version
    kind: Queue
    metadata: {name: vision}
    spec:
      parent: research
      deserved: {cpu: 4}
      capability:
        cpu: 16  # error: above that of its ancestor research
  - apiVersion: *version
    kind: Queue
    metadata: {name: speech}
    spec:
      parent: reserch  # warning: did you mean "research"?
      capability: {cpu: 0.5}  # error: only in quotes
  - apiVersion: *version
    kind: Queue
    metadata: {name: loop}
    spec:
      parent: loop  # error: its own parent
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata: {generateName: a-}
    spec:
      queue: research  # error: only a leaf queue
      priorityClassName: kept-elsewhere
      tasks: [{replicas: 1, template: {spec: {containers: [{name: a}]}}}]
