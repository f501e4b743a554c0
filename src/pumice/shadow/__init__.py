"""`pumice run --shadow`: where another configuration would decide differently from the live scheduler."""
