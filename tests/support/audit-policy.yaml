# Logs what Pumice's ServiceAccount asks for, so that a test can tell whether it was refused.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, users: ["system:serviceaccount:volcano-system:pumice"]}
  - {level: Metadata, users: ["system:serviceaccount:volcano-system:pumice-shadow"]}
