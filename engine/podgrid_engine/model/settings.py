"""What a repository says about itself in its `.podgrid.yaml`."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct


class Ignore(Struct, frozen=True):
    """Rules whose findings are left out. Without globs for apps or workloads, it covers all."""

    rules: tuple[str, ...]
    apps: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()


class RepositorySettings(Struct, frozen=True):
    # Its paths start at the current folder, as if the user had typed them.
    file: Path
    cluster: Path | None = None
    # Each as `--nodes` takes it.
    nodes: tuple[str, ...] = ()
    assume: tuple[tuple[str, str], ...] = ()
    # Globs that start at the root.
    excludes: tuple[str, ...] = ()
    ignores: tuple[Ignore, ...] = ()

    @property
    def root(self) -> Path:
        return self.file.parent

    def from_root(self, path: str | Path) -> Path:
        """The same path, whichever folder podgrid is run in."""
        return Path(os.path.relpath(Path(path).resolve(), self.root.resolve()))

    def is_ignored(self, rule: str, app: str | None, workload: str | None) -> bool:
        """`workload` is an id. Its globs may leave out the namespace and the kind."""
        if not (about := [each for each in self.ignores if {rule, "all"} & {*each.rules}]):
            return False
        apps = [app, self.from_root(app).as_posix()] if app else []
        return any(
            _match(each.apps, apps) and _match(each.workloads, _spellings(workload))
            for each in about
        )


def _match(globs: tuple[str, ...], names: list[str]) -> bool:
    return not globs or any(fnmatchcase(n.lower(), g.lower()) for g in globs for n in names)


def _spellings(workload: str | None) -> list[str]:
    if not workload:
        return []
    namespace, kind, name = workload.split("/", 2)
    prefixes = ("", f"{namespace}/", f"{kind}/", f"{namespace}/{kind}/")
    # An object's name covers all the components that it makes.
    return [prefix + each for prefix in prefixes for each in (name, name.partition("/")[0])]
