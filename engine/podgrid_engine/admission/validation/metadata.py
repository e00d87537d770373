"""Names, labels, annotations and the selectors that match labels."""

from podgrid_engine.admission.validation import names
from podgrid_engine.admission.validation.field import Field
from podgrid_engine.model.wording import quoted

_MOST_ANNOTATION_BYTES = 256 * 1024
_LONGEST_NAME_PREFIX = 58


def check_metadata(metadata: Field, name_syntax: names.Syntax, *, needs_name: bool) -> None:
    name, prefix = metadata["name"], metadata["generateName"]
    if name or (needs_name and not prefix):
        name.require().follows(name_syntax)
    elif not name_syntax.allows(f"{prefix.text[:_LONGEST_NAME_PREFIX]}x"):
        prefix.follows(name_syntax)
    check_labels(metadata["labels"])
    check_annotations(metadata["annotations"])
    owners = list(metadata["ownerReferences"])
    for owner in owners:
        for key in ("apiVersion", "kind", "name", "uid"):
            owner[key].require()
    controllers = [owner for owner in owners if owner["controller"]]
    for owner in controllers:
        # The server drops exact repeats.
        if owner.value != controllers[0].value:
            owner["controller"].refuse("only one owner can be the controller")


def check_namespaced(root: Field) -> None:
    root["metadata"]["namespace"].if_set.follows(names.DNS_LABEL)


def is_stored(root: Field) -> bool:
    """Whether the object comes from a server, and so holds what the server adds on creation."""
    return bool(root["metadata"]["uid"])


def check_labels(labels: Field) -> None:
    for key, value in (labels.value or {}).items():
        if not (names.LABEL_KEY.allows(key) and value and names.LABEL_VALUE.allows(value)):
            labels[key].holding(key).follows(names.LABEL_KEY)
            labels[key].follows(names.LABEL_VALUE)


def check_annotations(annotations: Field) -> None:
    size = 0
    for key, value in annotations.entries():
        value.holding(key).follows(names.ANY_CASE_KEY)
        size += len((key + value.text).encode(errors="replace"))
    if size > _MOST_ANNOTATION_BYTES:
        annotations.refuse(f"hold {size} bytes; the limit is {_MOST_ANNOTATION_BYTES}")


def check_selector(selector: Field) -> None:
    check_labels(selector["matchLabels"])
    for expression in selector["matchExpressions"]:
        expression["key"].require().follows(names.LABEL_KEY)
        check_operator(expression, "In", "NotIn", "Exists", "DoesNotExist")
        for value in expression["values"]:
            value.follows(names.LABEL_VALUE)


def check_operator(expression: Field, *operators: str) -> None:
    """The operator is one of these, and has as many values as it takes."""
    operator, values = expression["operator"].text, expression["values"]
    if operator not in operators:
        expression["operator"].require_one_of(*operators)
    elif operator in ("In", "NotIn"):
        values.require(f"{operator} needs at least one value")
    elif operator in ("Exists", "DoesNotExist"):
        values.if_set.forbid(f"{operator} takes no values")
    elif len(values.value or ()) != 1:
        values.refuse(f"{operator} takes exactly one value")


def check_selects(selector: Field, template_labels: Field) -> None:
    for key, wanted in selector["matchLabels"].entries():
        if wanted.value != template_labels[key].value:
            refuse_mismatch(wanted, key, template_labels)
    for expression in selector["matchExpressions"]:
        key, values = expression["key"].text, [value.text for value in expression["values"]]
        label = template_labels[key]
        fails = {
            "In": bool(values) and label.value not in values,
            "NotIn": label.value in values,
            "Exists": not label.given,
            "DoesNotExist": label.given,
        }
        if key and fails.get(expression["operator"].text):
            refuse_mismatch(expression, key, template_labels)


def refuse_mismatch(requirement: Field, key: str, template_labels: Field) -> None:
    if not template_labels.require("is required: the labels that the selector matches"):
        return
    label = template_labels[key]
    found = quoted(label.value) if label.given else "missing"
    requirement.refuse(f"does not match the pod template's labels, where {quoted(key)} is {found}")
