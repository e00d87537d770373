plugins:
  podgrid:
    shortCut: Shift-G
    description: Placement
    scopes: [deployments, statefulsets, daemonsets, jobs, pods]
    command: podgrid
    background: false
    args: [--context, $CONTEXT, -n, $NAMESPACE, --select, $NAMESPACE/$NAME]
