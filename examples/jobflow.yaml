# Prepare data, train a model beside a baseline, then compare them. Each step is a Job made from a template.
#   kubectl apply -f examples/jobflow.yaml
#   pumice jobflow list
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: prepare
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "20"]
              resources:
                requests: {cpu: "1"}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: train
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "20"]
              resources:
                limits: {nvidia.com/gpu: 8}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: baseline
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "20"]
              resources:
                limits: {nvidia.com/gpu: 1}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: compare
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.dev/run-for: 20s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "20"]
              resources:
                requests: {cpu: "1"}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata:
  name: experiment
spec:
  jobRetainPolicy: retain
  flows:
    - name: prepare
    - name: train
      dependsOn:
        targets: [prepare]
    - name: baseline
      dependsOn:
        targets: [prepare]
    - name: compare
      dependsOn:
        targets: [train, baseline]
