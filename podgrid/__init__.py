"""See where Kubernetes puts pods, why, and what a change would do."""
