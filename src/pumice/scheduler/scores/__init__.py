"""kube-scheduler's preferences as vectors from 0 to 100, for the nodeorder plugin. None is no preference."""
