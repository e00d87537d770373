"""One view of the label requirements in a nodeSelector and in node affinities."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from podgrid_engine.editing.selector_fields import lenient
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.podspec import NODE_PREFERENCES, NODE_TERMS, PREFERRED
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.memo import memo
from podgrid_engine.whatif.proof import Suggestion

NODE_SELECTOR = ("spec", "nodeSelector")


class NodeRequirement(Struct, frozen=True, eq=False):
    context: CheckContext
    workload: Workload
    requirement: Requirement
    # Within the pod template.
    path: FieldPath

    @property
    def in_selector(self) -> bool:
        return self.path[:-1] == NODE_SELECTOR

    @property
    def required(self) -> bool:
        return PREFERRED not in self.path

    @property
    def excludes(self) -> bool:
        return self.requirement.operator in ("NotIn", "DoesNotExist")

    @property
    def title(self) -> str:
        if self.in_selector:
            return "nodeSelector"
        return f"{'required' if self.required else 'preferred'} node affinity"

    @property
    def location(self) -> Location | None:
        return written(self.workload, self.path)

    def replaced(self, new: Requirement, *, safe: bool = False) -> Suggestion | None:
        change: dict[FieldPath, object]
        if self.in_selector:
            change = {(*NODE_SELECTOR, new.key): new.values[0]}
            change.setdefault(self.path, None)
        else:
            change = {(*self.path, "key"): new.key}
            if new.values:
                change[*self.path, "values"] = list(new.values)
        title = f"Change {self.requirement} to {new}"
        return setting(self.context, self.workload, title, change, safe=safe)

    def dropped(self) -> Suggestion | None:
        path = self.path
        if not self.in_selector and len(value_at(self.workload.template, path[:-1])) == 1:
            # An empty term would match no node, so the term goes too.
            home = NODE_TERMS if self.required else NODE_PREFERENCES
            alone = len(value_at(self.workload.template, home)) == 1
            path = home if alone else path[: len(home) + 1]
        title = f"Remove {self.requirement} from the {self.title}"
        price = "its pods may then use nodes that it ruled out" if self.required else ""
        return setting(self.context, self.workload, title, {path: None}, price=price)


@memo
def demands_of(context: CheckContext, workload: Workload) -> Sequence[NodeRequirement]:
    """Return the requirements on nodes that the user wrote for the workload."""
    found = (NodeRequirement(context, workload, *each) for each in _requirements(workload))
    return [each for each in found if each.location or workload.document is None]


def _requirements(workload: Workload) -> Iterator[tuple[Requirement, FieldPath]]:
    template = workload.template
    for key, value in value_at(template, NODE_SELECTOR, {}).items():
        yield Requirement(key, "In", (value,)), (*NODE_SELECTOR, key)
    for home, wrapper in ((NODE_TERMS, ()), (NODE_PREFERENCES, ("preference",))):
        for term in range(len(value_at(template, home, ()))):
            expressions = (*home, term, *wrapper, "matchExpressions")
            for index, value in enumerate(value_at(template, expressions, ())):
                if requirement := lenient(value, Requirement):
                    yield requirement, (*expressions, index)


def contradicted_key(needs: Sequence[Requirement]) -> str | None:
    return next((each.key for each in needs if _is_excluded(each, needs)), None)


def alternatives_joined(selector: Selector) -> Selector | None:
    """Join lists of values that were meant as alternatives, but that exclude each other."""
    key = contradicted_key(selector.requirements)
    about = [each for each in selector.requirements if each.key == key]
    if key is None or any(each.operator != "In" for each in about):
        return None
    either = Requirement(key, "In", tuple(dict.fromkeys(v for each in about for v in each.values)))
    joined = (either if each.key == key else each for each in selector.requirements)
    return Selector(tuple(dict.fromkeys(joined)))


def _is_excluded(wanted: Requirement, needs: Sequence[Requirement]) -> bool:
    about = [each for each in needs if each.key == wanted.key]
    if wanted.operator == "In":
        return not any(all(each.admits(value) for each in about) for value in wanted.values)
    return wanted.operator == "Exists" and any(each.operator == "DoesNotExist" for each in about)
