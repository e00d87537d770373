from msgspec.structs import replace

from podgrid_engine.findings.check import Topic
from podgrid_engine.findings.evidence.refusals import Objection, RefusalCheck
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.model.paths import Json, as_list, as_mapping
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.operators.known import affinity_beside
from podgrid_engine.workloads.operators.template_builder import is_in


class FieldNotInResource(RefusalCheck):
    """A custom resource is given a placement field that pods have and it does not.

    A Strimzi pod template has no nodeSelector, and Kubegres has only affinity and tolerations.
    kubectl refuses the file; tools that do not validate drop the field, and the pods go anywhere.

    A `nodeSelector` can be rewritten as node affinity, and a spread as preferred anti-affinity.

    ```yaml
    template:
      pod:
        nodeSelector: {example.com/pool: streaming}
    ```
    """

    id = "field-not-in-resource"
    topic = Topic.OPERATORS_AND_VOLUMES

    def suggest(self, objection: Objection) -> Suggestions:
        name, removal = objection.path[-1], (objection.path, None)
        affinity = affinity_beside(Location(objection.document, objection.path))
        if affinity and name == "nodeSelector" and as_mapping(objection.value):
            at = affinity.below("nodeAffinity", REQUIRED, "nodeSelectorTerms")
            wanted = [is_in(key, _text(value)) for key, value in objection.value.items()]
            # Terms are alternatives, and a nodeSelector holds beside each.
            terms = [
                term | {"matchExpressions": [*as_list(term.get("matchExpressions")), *wanted]}
                for term in map(as_mapping, as_list(at.value) or [{}])
            ]
            title = "Write the nodeSelector as node affinity"
            # YAML has read yes as true, and 1.10 as 1.1.
            safe = all(isinstance(value, str) for value in objection.value.values())
            yield objection.suggestion(title, (at.path, terms), removal, safe=safe)
        if affinity and name == "topologySpreadConstraints" and as_list(objection.value):
            at = affinity.below("podAntiAffinity", PREFERRED)
            terms = [*as_list(at.value), *map(_preference, map(as_mapping, objection.value))]
            title = "Write the spread as preferred anti-affinity"
            rewritten = objection.suggestion(title, (at.path, terms), removal, safe=False)
            yield replace(rewritten, price="an even spread is not guaranteed")
        yield objection.suggestion(f"Remove {name}", removal, safe=False)


def _preference(spread: Json) -> Json:
    term = {name: spread[name] for name in ("labelSelector", "topologyKey") if name in spread}
    return {"weight": 100, "podAffinityTerm": term}


def _text(value: object) -> str:
    """A label's value as it was typed, where YAML took it for a boolean or a number."""
    return str(value).lower() if isinstance(value, bool) else str(value)
