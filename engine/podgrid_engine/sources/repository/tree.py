"""The files of a repository, as they are or as they would be after a save."""

import errno
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from podgrid_engine.formats.diagnosis import explain_syntax
from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.writer.revision import Revision
from podgrid_engine.formats.writer.rewrite import FileRewrite, file_rewrite
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.settings import RepositorySettings
from podgrid_engine.sources.files import is_excluded
from podgrid_engine.sources.repository.located import Located, parse_with_nulls
from podgrid_engine.sources.settings import is_passed_over
from podgrid_engine.sources.versions import ON_DISK, FileVersions
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

_TOOL_FOLDERS = {".git", ".terraform", ".tox", ".venv", "node_modules"}
_PASSED_OVER = _TOOL_FOLDERS | {".github", "testdata", "vendor"}
# Other names for testdata. Maven and Gradle keep theirs in src/test/resources.
_TEST_DATA = re.compile(r"(?:^|/)(?:test[-_]?data\d*|src/test/resources)/")
_SOURCEIGNORE = ".sourceignore"
_DATA_FILE = re.compile(r"[^.].*\.(?:ya?ml|json)(?:\.gz)?|Kustomization", re.IGNORECASE)


def joined(folder: Path, relative: str | Path) -> Path:
    return Path(os.path.normpath(folder / relative))


class Tree:
    """Every path is absolute. Files are read once, so make a new tree to see changes on disk."""

    def __init__(
        self,
        folder: Path,
        excludes: Sequence[str] = (),
        changes: Mapping[Path, str] | None = None,
        settings: RepositorySettings | None = None,
        versions: FileVersions = ON_DISK,
    ) -> None:
        self.versions = versions
        self.given = folder
        self.root = joined(Path.cwd(), folder)
        self._excludes, self._settings = excludes, settings
        self._changes = {
            joined(Path.cwd(), path): text.encode() for path, text in (changes or {}).items()
        }
        self._documents: dict[Path, list[Located]] = {}

    @lazy
    def files(self) -> list[Path]:
        """The YAML and JSON files among which apps are looked for."""
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if listed:
            names = (name for name in listed.split("\0") if _DATA_FILE.fullmatch(Path(name).name))
            found = {self.root / name for name in names}
        else:
            found = set(_walk(self.root, _PASSED_OVER))
        found.update(path for path in self._changes if path.is_relative_to(self.root))
        found.update(self.versions.under(self.root))
        return sorted(filter(self._is_wanted, found))

    @lazy
    def top(self) -> Path:
        """The top of the git work tree, where the paths of Argo CD and Flux start."""
        return joined(self.root, self._git("rev-parse", "--show-cdup").strip())

    @lazy
    def is_in_git(self) -> bool:
        return self._git("rev-parse", "--is-inside-work-tree").strip() == "true"

    @lazy
    def remotes(self) -> list[str]:
        return self._git("config", "--get-regexp", r"^remote\..*\.url$").split()[1::2]

    def is_ignored(self, path: Path) -> bool:
        return bool(self._git("check-ignore", "--", str(path)))

    def sourceignores(self, files: Iterable[Path]) -> list[Path]:
        """The .sourceignore files that bear on these files, the outermost first."""
        folders = {
            above for each in {file.parent for file in files} for above in (each, *each.parents)
        }
        found = (each / _SOURCEIGNORE for each in sorted(folders))
        return [each for each in found if self.is_file(each) and self.top in each.parents]

    def seen_by_flux(self, files: Sequence[Path], ignore: str) -> list[Path]:
        """The files that Flux puts into its artifact. `ignore` is that field of the source.

        As in git, the last pattern that matches decides. Unlike in git, it can bring back a file
        of a folder that is left out.
        """
        texts = [(each.parent, self.text(each)) for each in self.sourceignores(files)]
        texts += [(self.top, ignore)] if ignore else []
        left_out: set[Path] = set()
        for folder, text in texts:
            is_ignored = _ignoring(text)
            for file in (each for each in files if each.is_relative_to(folder)):
                if (verdict := is_ignored(file.relative_to(folder))) is not None:
                    (left_out.add if verdict else left_out.discard)(file)
        return [each for each in files if each not in left_out]

    def is_file(self, path: Path) -> bool:
        return path in self._changes or self.versions.is_file(path)

    def is_folder(self, path: Path) -> bool:
        return self.versions.is_folder(path) or any(path in each.parents for each in self._changes)

    def under(self, folder: Path) -> list[Path]:
        """Every file that a tool would see there, also those that git ignores."""
        changed = (path for path in self._changes if folder in path.parents)
        found = {*_walk(folder, _TOOL_FOLDERS, follow_links=True), *changed}
        if self.versions is ON_DISK:
            return sorted(found)
        # A file that has been deleted since may lie behind a link.
        for each in {folder, *(path.parent for path in found)}:
            earlier = self.versions.under(each)
            found.update(
                e for e in earlier if _TOOL_FOLDERS.isdisjoint(e.relative_to(folder).parts)
            )
        return sorted(filter(self.is_file, found))

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        """Files and folders. No wildcard crosses a slash."""
        depth = len(Path(pattern).parts)
        earlier = {each.relative_to(folder).parts[:depth] for each in self.versions.under(folder)}
        names = (Path(*parts) for parts in earlier if len(parts) == depth)
        found = {*folder.glob(pattern), *(folder / each for each in names if each.match(pattern))}
        return sorted(each for each in found if self.is_file(each) or self.is_folder(each))

    def is_changed(self, path: Path) -> bool:
        return path in self._changes or self.versions.differs(path)

    def read(self, path: Path) -> bytes:
        data = self._changes[path] if path in self._changes else self.versions.contents(path)
        try:
            if data is None and self.versions.differs(path):
                raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
            return path.read_bytes() if data is None else data
        except OSError as error:
            raise InputError(f"{self.name(path)}: {error.strerror}") from None

    def source(self, path: Path) -> TextSource:
        return TextSource(self.name(path), path, self.read(path))

    def text(self, path: Path) -> str:
        return self.source(path).text

    def documents(self, path: Path) -> list[Located]:
        """Those that are not empty, with their nulls. Raises InputError for a broken file."""
        if path not in self._documents:
            self._documents[path] = self.documents_in(self.source(path), path)
        return self._documents[path]

    def documents_in(self, source: TextSource, path: Path) -> list[Located]:
        @cache
        def parsed() -> TextSource:
            with suppress(ParseError):
                source.parse(lambda _: None)
            return source

        def locate(index: int, inner: FieldPath) -> FileLine:
            address = (index, *inner)
            return FileLine(source.name, path, parsed().line(address) or 1, address)

        try:
            values = enumerate(parse_with_nulls(source.text))
        except ParseError as error:
            raise explain_syntax(source, error) from None
        return [Located(value, partial(locate, n)) for n, value in values if value is not None]

    def document(self, path: Path) -> Located:
        """Of a file that holds only one."""
        return next(iter(self.documents(path)), Located({}, lambda _: self.location(path)))

    def rewrites(
        self, changes: Mapping[Path, str], revisions: Sequence[Revision]
    ) -> tuple[FileRewrite, ...]:
        """What a save plan needs to give files these texts. A file may be new."""
        olds = {path: self.source(path) if self.is_file(path) else None for path in changes}
        return tuple(
            file_rewrite(self.name(path), path, changes[path], revisions, old)
            for path, old in olds.items()
            if not old or old.text != changes[path]
        )

    def name(self, path: Path) -> str:
        """The path as the user would type it."""
        return joined(self.given, os.path.relpath(path, self.root)).as_posix()

    def location(self, path: Path, line: int | None = None) -> FileLine:
        return FileLine(self.name(path), path, line)

    def explained(self, error: InputError, path: Path) -> tuple[str, FileLine]:
        """Splits the message of an error in a file into its cause and its place."""
        message = str(error).removeprefix(self.name(path))
        found = re.match(r"(?::(\d+))?: ", message)
        line = int(found[1]) if found and found[1] else None
        return message[found.end() if found else 0 :], self.location(path, line)

    def _is_wanted(self, path: Path) -> bool:
        parts = path.relative_to(self.root).parts
        if not _DATA_FILE.fullmatch(path.name) or _PASSED_OVER.intersection(parts):
            return False
        if _TEST_DATA.search("/".join(parts)):
            return False
        return not self.is_excluded(path) and self.is_file(path)

    def is_excluded(self, path: Path) -> bool:
        """A glob starts at the folder that is searched, or where the user typed it."""
        if not (self._excludes or self._settings) or not path.is_relative_to(self.root):
            return False
        if self._settings and is_passed_over(self._settings, path, self.root):
            return True
        with_slash = [each for each in self._excludes if "/" in each.strip("/")]
        return is_excluded(path.relative_to(self.root), self._excludes) or is_excluded(
            Path(self.name(path)), with_slash
        )

    def _git(self, *arguments: str) -> str:
        """Empty without git, and outside a work tree."""
        # A repository's settings may name a program as its file monitor.
        command = ["git", "-c", "core.fsmonitor=false", "-C", str(self.root), *arguments]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        except (OSError, ValueError):
            return ""
        return os.fsdecode(done.stdout)


def _ignoring(text: str) -> Callable[[Path], bool | None]:
    """Compile patterns in git's format. The result gives None for a path that none matches."""
    # Few repositories need it, so it is not imported at the start.
    from pathspec import PathSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    for line in text.splitlines():
        # To Flux, a malformed pattern matches nothing.
        with suppress(ValueError, re.error):
            patterns.append(GitIgnoreSpecPattern(line))
    spec = PathSpec(patterns, backend="simple")
    return lambda path: spec.check_file(path).include


def _walk(top: Path, skipped: Collection[str], follow_links: bool = False) -> Iterator[Path]:
    for folder, folders, names in os.walk(top, followlinks=follow_links):
        here = Path(folder)
        folders[:] = [n for n in folders if n not in skipped and not _leads_back(here / n, top)]
        yield from (path for name in names if os.path.isfile(path := here / name))  # noqa: PTH113


def _leads_back(path: Path, top: Path) -> bool:
    """Whether it is a link to a folder on the way to it, which would be walked without end."""
    if not path.is_symlink():
        return False
    above = (each for each in path.parents if each.is_relative_to(top))
    return any(each.resolve().is_relative_to(path.resolve()) for each in above)
