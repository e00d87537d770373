"""The files of the working tree, or those of an earlier commit, behind one interface."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

# An app that is not wanted has this problem in place of its objects.
NOT_RENDERED = "It was not rendered, since its files have not changed."


class FileVersions:
    """The files on disk, except that some have other contents. None stands for no file.

    An earlier commit is the working tree with its changes taken back. So nothing is checked out,
    and what git does not track, such as a chart's downloaded dependencies, is in both.
    """

    def __init__(self, contents: Mapping[Path, bytes | None] | None = None) -> None:
        """The paths are absolute, and have no link among their folders."""
        self._contents = dict(contents or {})
        self.names = {each.name for each in self._contents}
        self._inside: dict[Path, list[Path]] = defaultdict(list)
        for path in self._contents:
            for folder in path.parents:
                self._inside[folder].append(path)

    def differs(self, path: Path) -> bool:
        return self._key(path) is not None

    def differ_in(self, folder: Path) -> bool:
        return bool(self._contents) and _real(folder) in self._inside

    def contents(self, path: Path) -> bytes | None:
        """None if it is to be read from the disk, or if there is no such file."""
        return self._contents[key] if (key := self._key(path)) else None

    def is_file(self, path: Path) -> bool:
        # Unlike Path.is_file, this does not raise for a string that is too long to be a name.
        key = self._key(path)
        return self._contents[key] is not None if key else os.path.isfile(path)  # noqa: PTH113

    def is_folder(self, path: Path) -> bool:
        if not self.differ_in(path):
            return os.path.isdir(path)  # noqa: PTH112
        on_disk = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        return any(self.under(path)) or any(map(self.is_file, on_disk))

    def under(self, folder: Path) -> Iterator[Path]:
        """The files with other contents, at any depth. The disk may lack them."""
        real = _real(folder) if self._contents else folder
        for path in self._inside.get(real, ()):
            if self._contents[path] is not None:
                yield folder / path.relative_to(real)

    def entries(self, folder: Path) -> list[Path]:
        """The files and folders in a folder."""
        found = {folder / each.relative_to(folder).parts[0] for each in self.under(folder)}
        if folder.is_dir() or not found:
            found.update(e for e in folder.iterdir() if e.is_dir() or not self.differs(e))
        return sorted(found)

    def without(self, paths: Iterable[Path]) -> "FileVersions":
        """With these files as they are on disk."""
        if not (keys := set(filter(None, map(self._key, paths)))):
            return self
        return FileVersions({key: each for key, each in self._contents.items() if key not in keys})

    def _key(self, path: Path) -> Path | None:
        # Resolving a path is slow, and only a link can lead to a file of another name.
        if self._contents and (path.name in self.names or os.path.islink(path)):  # noqa: PTH114
            for each in (_real(path.parent) / path.name, _real(path)):
                if each in self._contents:
                    return each
        return None


ON_DISK = FileVersions()


def _real(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except ValueError:
        return path


class SharedReading(Struct, eq=False):
    """What the loads of two revisions have in common, so that nothing is done twice or in vain."""

    # It knows which files differ between the two.
    changed: FileVersions = ON_DISK
    # The titles of the charts and kustomizations to render.
    wanted: set[str] = set()
    # Whether a Flux object takes values or variables from a ConfigMap.
    needs_config_maps: bool = False
    # The live cluster, and the files that have been read.
    loaded: dict[Hashable, Any] = {}
    # What the tools have given. A chart's random passwords are then the same in both revisions.
    runs: dict[bytes, Any] = {}
