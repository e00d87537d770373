"""Which release of Strimzi runs a resource. Its manifest does not say."""

import re
from typing import NamedTuple

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import FieldPath, as_list, value_at
from podgrid_engine.model.version import parse_version
from podgrid_engine.support.errors import InputError
from podgrid_engine.workloads.expansion import ExpansionContext

Number = tuple[int, int]

NEWEST = (1, 2)
LAST_WITH_ZOOKEEPER = (0, 45)
_LAST_WITH_V1BETA2 = (0, 51)
_FIRST_WITH_V1 = (0, 49)
# A line of Apache Kafka → the last Strimzi that runs it.
_LAST_WITH_KAFKA = {
    (2, 8): (0, 27),
    (3, 0): (0, 29),
    (3, 1): (0, 31),
    (3, 2): (0, 33),
    (3, 3): (0, 35),
    (3, 4): (0, 37),
    (3, 5): (0, 39),
    (3, 6): (0, 42),
    (3, 7): (0, 44),
    (3, 8): (0, 45),
    (3, 9): (0, 47),
    (4, 0): (0, 50),
    (4, 1): (1, 0),
}
# A Strimzi → the Kafka that it runs where no version is given, if all its patches agree.
_DEFAULT_KAFKA = {
    (0, 46): "4.0.0",
    (0, 47): "4.0.0",
    (0, 48): "4.1.0",
    (0, 49): "4.1.1",
    (0, 50): "4.1.1",
    (0, 51): "4.2.0",
    (1, 0): "4.2.0",
    (1, 1): "4.3.0",
    (1, 2): "4.3.1",
}
_OPERATOR_IMAGE = re.compile(r"strimzi[/-](?:cluster-)?operator:([^@]+)")


class StrimziRelease(NamedTuple):
    number: Number
    reason: str
    # The operator's Deployment, if that told.
    inputs: frozenset[ObjectKey] = frozenset()

    def note(self, resource: ObjectKey) -> str:
        return f"{resource} is modelled as Strimzi {self} runs it: {self.reason}."

    def kafka_version(self, document: Document, root: FieldPath) -> object:
        """None for the default, so that writing the default out replaces no pod."""
        version = value_at(document.body, (*root, "version"))
        return None if version == _DEFAULT_KAFKA.get(self.number) else version

    def __str__(self) -> str:
        return "{}.{}".format(*self.number)


def annotation(document: Document, name: str) -> str:
    return str(value_at(document.body, ("metadata", "annotations", f"strimzi.io/{name}"), ""))


def has_zookeeper(kafka: Document) -> bool:
    written = value_at(kafka.body, ("spec", "zookeeper")) is not None
    return written and annotation(kafka, "kraft").lower() != "enabled"


def find_release(document: Document, context: ExpansionContext) -> StrimziRelease:
    if (assumed := context.assumed.get("strimzi")) is not None:
        if number := _number(assumed):
            return StrimziRelease(number, "--assume says so")
        raise InputError(f"--assume strimzi={assumed}: expected a version, such as 0.45")
    operators = _operators(context)
    inputs = frozenset(operators)
    if len(numbers := set(operators.values())) == 1:
        return StrimziRelease(numbers.pop(), "that is the operator in the cluster", inputs)
    if number := _number(value_at(document.stored, ("status", "operatorLastSuccessfulVersion"))):
        return StrimziRelease(number, "its status says so", inputs)
    number, clue = _newest_possible(document)
    reason = f"the newest release {clue}; name another with --assume strimzi=VERSION"
    return StrimziRelease(number, reason, inputs)


def may_be_the_operator(deployment: ObjectKey) -> bool:
    return "strimzi" in deployment.name


def _operators(context: ExpansionContext) -> dict[ObjectKey, Number]:
    found = {}
    for deployment in context.every("apps", "Deployment"):
        if may_be_the_operator(deployment.key):
            containers = value_at(deployment.body, ("spec", "template", "spec", "containers"))
            for container in as_list(containers):
                image = _OPERATOR_IMAGE.search(str(value_at(container, ("image",))))
                if image and (number := _number(image[1])):
                    found[deployment.key] = number
    return found


def _newest_possible(document: Document) -> tuple[Number, str]:
    body = document.body
    limits = [(NEWEST, "that podgrid knows")]
    is_v1 = str(body.get("apiVersion")).endswith("/v1")
    if not is_v1:
        limits.append((_LAST_WITH_V1BETA2, "that serves v1beta2"))
    kafka = _number(
        value_at(body, ("spec", "kafka", "version"), value_at(body, ("spec", "version")))
    )
    if kafka and (last := _LAST_WITH_KAFKA.get(kafka)) and (not is_v1 or last >= _FIRST_WITH_V1):
        limits.append((last, "that runs Kafka {}.{}".format(*kafka)))
    if has_zookeeper(document):
        limits.append((LAST_WITH_ZOOKEEPER, "that runs ZooKeeper"))
    return min(limits)


def _number(text: object) -> Number | None:
    version = parse_version(str(text))
    return version and (version.major, version.minor)
