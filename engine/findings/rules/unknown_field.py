from podgrid.engine.findings.finding import Suggestions
from podgrid.engine.findings.refusals import UNKNOWN_FIELD, Objection, RefusalRule, last_name


class UnknownField(RefusalRule):
    """A field is misspelt, or indented to a level where it does not belong.

    kubectl refuses the object. A client that does not ask for strict validation drops the field
    instead, and the rule in it silently goes with it.
    """

    id = UNKNOWN_FIELD

    def suggest(self, objection: Objection) -> Suggestions:
        if moved := objection.moved():
            yield moved
        else:
            title = f"Remove {last_name(objection.path)}"
            yield objection.suggestion(title, (objection.path, None), safe=False)
