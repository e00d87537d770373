from podgrid.engine.admission.priority import SYSTEM_CLASSES
from podgrid.engine.findings.finding import Suggestions
from podgrid.engine.findings.refusals import OTHER, Objection, RefusalRule, last_name
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.spelling import is_typo
from podgrid.engine.model.paths import value_at

# The placement fields that take one of a few words.
_CHOICES = {
    "operator": ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal"),
    "effect": ("NoSchedule", "PreferNoSchedule", "NoExecute"),
    "whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway"),
    "nodeAffinityPolicy": ("Honor", "Ignore"),
    "nodeTaintsPolicy": ("Honor", "Ignore"),
}
# What a field most likely should be, if it is missing or out of range.
_USUAL = {"weight": (100,), "maxSkew": (1,), "whenUnsatisfiable": _CHOICES["whenUnsatisfiable"]}


class Refused(RefusalRule):
    """The API server would refuse an object, or the pods that it makes.

    A value is missing or invalid, or an admission plugin objects: a limit range is exceeded, or a
    class does not exist.
    """

    id = OTHER

    def suggest(self, objection: Objection) -> Suggestions:
        path, value = objection.path, objection.value
        field = last_name(path)
        for word in _CHOICES.get(field, ()) or _class_names(objection.scene, field):
            if isinstance(value, str) and is_typo(value, word):
                yield objection.suggestion(f"Set {field} to {word}", (path, word), safe=True)
                return
        for usual in _USUAL.get(field, ()):
            yield objection.suggestion(f"Set {field} to {usual}", (path, usual), safe=False)
        holder = value_at(objection.document.body, path[:-1])
        if field == "minDomains" and value_at(holder, ("whenUnsatisfiable",)) == "ScheduleAnyway":
            hard = ((*path[:-1], "whenUnsatisfiable"), "DoNotSchedule")
            yield objection.suggestion("Make the spread DoNotSchedule", hard, safe=False)
            yield objection.suggestion("Remove minDomains", (path, None), safe=False)


def _class_names(scene: Scene, field: str) -> list[str]:
    catalog = scene.cluster.catalog
    classes = {
        "priorityClassName": [*catalog.priority_classes, *SYSTEM_CLASSES],
        "runtimeClassName": [*catalog.runtime_classes],
    }
    return classes.get(field, [])
