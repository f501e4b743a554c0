"""kube-scheduler's four volume filters: restrictions, attach limits, binding and zones."""
