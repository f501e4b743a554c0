"""kube-scheduler's filters as masks over all nodes, for the predicates plugin."""
