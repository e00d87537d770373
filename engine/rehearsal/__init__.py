"""What would happen if: rollouts, scaling, drains, outages and changes to nodes."""
