"""All that a placement tells, in a form that compares."""


def story(placement):
    events = [
        (event.what, event.note, event.scan_start, event.pod and _fate(event.pod))
        for event in placement.events
    ]
    verdicts = [(stage.title, stage.verdict) for stage in placement.stages]
    return events, verdicts, list(map(_fate, placement.unplaced))


def _fate(pod):
    return pod.key, pod.labels, pod.claims, pod.node, pod.status.nominated_node, pod.message
