"""DaemonSet."""

from podgrid.engine.model.document import Document
from podgrid.engine.model.labels import CONTROLLER_REVISION_HASH
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.workload import Location
from podgrid.engine.workloads.controllers.daemon import Daemon
from podgrid.engine.workloads.controllers.pool import RollingUpdate
from podgrid.engine.workloads.deployment import rolling_update
from podgrid.engine.workloads.expansion import Context, Expansion, spec_selector, templated

_STRATEGY = ("spec", "updateStrategy")


def expand_daemon_set(document: Document, context: Context) -> Expansion:
    rolling = rolling_update(document, (*_STRATEGY, "rollingUpdate"), RollingUpdate(0, 1))
    on_delete = value_at(document.body, (*_STRATEGY, "type")) == "OnDelete"
    generation = value_at(document.stored, ("metadata", "generation"), 1)
    return templated(
        document,
        controller=Daemon(
            strategy=None if on_delete else rolling,
            labels={"pod-template-generation": str(generation)},
        ),
        strategy_at=Location(document, _STRATEGY),
        selector=spec_selector(document),
        revision_label=CONTROLLER_REVISION_HASH,
    )
