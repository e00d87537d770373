"""Controllers and the scheduler at work on a cluster, and the result."""
