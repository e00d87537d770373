"""What the harness must know about one operator. Each has a module here, with a `PROGRAM`."""

import importlib
import json
import lzma
import subprocess
from pathlib import Path

from tests.real_cluster.decisions.dice import Dice
from tests.real_cluster.decisions.stage import wait_for

PROGRAMS = (
    "kubegres",
    "rabbitmq",
    "cloudnative_pg",
    "prometheus",
    "argo_rollouts",
    "eck",
    "strimzi",
)


class OperatorProgram:
    # The name of its module.
    name = ""
    # The apiVersion, kind and plural of each custom resource that the cases hold.
    kinds = ()
    # The same for each kind that the operator makes, where Kubernetes does not have it.
    made_kinds = ()
    # More flags for the API server.
    api_flags = ()
    # How long nothing must change before the cluster counts as at rest.
    quiet_seconds = 4
    # How long a pod takes to get ready in a drain or an outage.
    start_seconds = 0
    # Labels that a pod gets only once it runs, so that they play no part in its scheduling.
    late_labels = frozenset()

    def start(self, cluster, binary, namespaces):
        """Start it with `self.spawn`. Its CRDs and the cases' namespaces exist by now."""
        raise NotImplementedError

    def generate(self, dice, namespace):
        """The objects of one case, and the same objects after a change."""
        raise NotImplementedError

    def serve(self, cluster):
        """Do for the operator what the programs in its pods would do. It is called often."""

    def make_room(self, cluster):
        """Wait until it can take on another case. It is called after each creation and change."""

    def is_busy(self, cluster):
        """Whether it may yet do something, though nothing has changed for a while."""
        return cluster.is_computing(self.name)

    def unknown_labels(self, case):
        """Labels that depend on the operator's release, which a manifest does not tell."""
        return frozenset()

    def own_differences(self, placement, step):
        """Where podgrid and a recorded step differ in something that only this operator has."""
        return ()

    def has_lost_track(self, objects):
        """Whether a race in the operator has left it stuck. The case ends before this step."""
        return False

    @property
    def recording(self):
        return Path(__file__).parents[2] / "recordings" / "operators" / f"{self.name}.jsonl.xz"

    def case(self, seed, number):
        name = f"case-{seed}-{number}"
        first, changed = self.generate(Dice(f"{self.name} {seed} {number}"), name)
        return {"name": name, "first": first, "changed": changed}

    def spawn(self, cluster, command, suffix="", **variables):
        """It gets no variables but these, and stops with the control plane."""
        plane, name = cluster.plane, self.name + suffix
        variables = {"KUBECONFIG": plane.kubeconfig, "HOME": plane.dir, **variables}
        with (plane.dir / f"{name}.log").open("w") as log:
            plane.procs[name] = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=plane.dir, env=variables
            )

    def await_log(self, cluster, text):
        """Resources that exist before an operator's workers start may be put last for ever."""
        log = cluster.plane.dir / f"{self.name}.log"
        wait_for(lambda: text in log.read_text(), f"{self.name} to start")


def program_named(name):
    return importlib.import_module(f"{__package__}.{name}").PROGRAM


def save_recording(cases, path):
    """Each line is a case: its objects, and what the cluster held after each step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(case, sort_keys=True, separators=(",", ":")) + "\n" for case in cases)
    path.write_bytes(lzma.compress("".join(lines).encode()))


def load_recording(path):
    with lzma.open(path, "rt") as lines:
        yield from map(json.loads, lines)
