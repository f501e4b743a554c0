apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 0 31 4 *  # error: never comes
  timeZone: Europe/Pariss  # error: did you mean "Europe/Paris"?
  jobTemplate:
    spec:
      minAvailable: 2  # error: should not be greater than total replicas
      tasks:
        - name: worker
          replicas: 1
          template:
            spec:
              containers: [{name: main, image: trainer}]
