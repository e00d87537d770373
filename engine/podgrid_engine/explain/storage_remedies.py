"""Changes to claims, volumes and classes that may admit a pending pod."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice

from msgspec.structs import replace

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.storage import Claim, StorageClass, Volume
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.scheduler.storage import ClaimKey, Storage
from podgrid_engine.session import Session
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.pods import ChangeStorage, DeleteWithClaims
from podgrid_engine.whatif.proof import Intent, Suggestion
from podgrid_engine.workloads.controllers.cloudnative_pg import INSTANCE_ROLE

_MOST_TRIED, _MOST_MOVED = 32, 8

# In words, and as done to a fork of the storage.
_Mend = tuple[str, Callable[[Storage], None]]


def storage_changes(pod: Pod, storage: Storage) -> Iterator[Suggestion]:
    """First what the claims lack, which loses no data. Then claims that are made again."""
    keys = dict.fromkeys((pod.namespace, use.name) for use in pod.claims)
    for mend in (_addition, _shared_access, _replacement):
        mends = [(key[1], *found) for key in keys if (found := mend(key, storage))]
        sizes = range(1, len(mends) + 1)
        choices = (choice for size in sizes for choice in combinations(mends, size))
        for choice in islice(choices, _MOST_TRIED):
            title = listed(dict.fromkeys(words for _, words, _ in choice))
            title += ", once its data is safe elsewhere" * (mend is _replacement)
            step = ChangeStorage(title[0].upper() + title[1:], tuple(each for *_, each in choice))
            if mend is _replacement:
                yield _replacing(step, pod, [name for name, _, _ in choice])
            else:
                yield Suggestion(step.title, (step,))


def moving_replicas(session: Session, workload: str) -> Suggestion | None:
    """Deletes each replica that its volumes keep Pending, with its claims, as the rollout goes on.

    Some replica has to keep its data, and a database's primary always does.
    """
    steps: list[DeleteWithClaims] = []
    commands = []
    for _ in range(_MOST_MOVED):
        placement = session.placement
        pod = next((each for each in placement.unplaced if each.workload == workload), None)
        if pod is None:
            break
        moved = {step.pod.name for step in steps}
        keepers = {each.name for each in placement.placed(workload) if each.is_healthy} - moved
        claims = [f"pvc/{use.name}" for use in pod.claims if use.template and not use.ephemeral]
        is_primary = pod.labels.get(INSTANCE_ROLE) == "primary"
        if pod.name in moved or is_primary or not (claims and keepers):
            return None
        steps.append(DeleteWithClaims(f"Delete {pod.name} with its claims", pod))
        doomed = [*claims, f"pod/{pod.name}"]
        commands.append(
            shlex.join(["kubectl", "delete", "-n", unqualified(pod.namespace), *doomed])
        )
        session = session.apply(steps[-1])
    if not steps:
        return None
    names = listed((step.pod.name for step in steps), most=_MOST_MOVED)
    title = f"Delete {names} with {'their claims, one at a time' if steps[1:] else 'its claim'}"
    return Suggestion(
        f"{title}, once the data is safe elsewhere",
        tuple(steps),
        price="a new volume starts empty, so the program must copy the data from another replica",
        intent=Intent.DISCARDS,
        # Each further pod may go only when the one before it has its data again.
        command=commands[0],
        namespace=steps[0].pod.namespace,
    )


def _replacing(step: ChangeStorage, pod: Pod, claims: list[str]) -> Suggestion:
    """A controller makes a claim again only if it has a template for it."""
    by_hand = [use.name for use in pod.claims if use.name in claims and use.template is None]
    doomed = [*(f"pvc/{name}" for name in claims), f"pod/{pod.name}"]
    return Suggestion(
        step.title,
        (step,),
        price=f"you then create {listed(by_hand)} again" if by_hand else "",
        intent=Intent.DISCARDS,
        command=shlex.join(["kubectl", "delete", "-n", unqualified(pod.namespace), *doomed]),
        namespace=pod.namespace,
    )


def _addition(key: ClaimKey, storage: Storage) -> _Mend | None:
    claim, name = storage.claims.get(key), key[1]
    supply = partial(_supply, key)
    if claim is None:
        return f"create the claim {name}, with a volume", supply
    if claim.terminating or claim.selected_node or claim.volume_name in storage.volumes:
        return None
    if claim.volume_name:
        return f"create the volume {claim.volume_name}", supply
    class_name = storage.class_name(claim)
    if class_name and not storage.class_of(claim):
        return f"create the storage class {class_name}", partial(_add_class, class_name)
    size = format_amount("storage", claim.size)
    of_class = f" and class {class_name}" if class_name in storage.classes else ""
    return f"add a volume of {size}{of_class} for the claim {name}", supply


def _shared_access(key: ClaimKey, storage: Storage) -> _Mend | None:
    claim = storage.claims.get(key)
    if claim is None or "ReadWriteOncePod" not in claim.access_modes:
        return None
    shared = replace(claim, access_modes=frozenset({"ReadWriteOnce"}))
    return f"make the claim {key[1]} ReadWriteOnce", lambda fork: fork.claims.update({key: shared})


def _replacement(key: ClaimKey, storage: Storage) -> _Mend | None:
    if key not in storage.claims or _addition(key, storage):
        return None
    return f"give the claim {key[1]} a new volume", partial(_supply, key)


def _supply(key: ClaimKey, storage: Storage) -> None:
    """A volume that any node can reach: the remedy's node is where it would have to be."""
    claim = storage.claims.get(key, Claim())
    storage.claims[key] = replace(claim, lost=False, terminating=False, selected_node="")
    storage.bind(key, Volume(name=f"a new volume for {key[1]}"))


def _add_class(name: str, storage: Storage) -> None:
    storage.classes = {**storage.classes, name: StorageClass(name=name, provisioner=name)}
