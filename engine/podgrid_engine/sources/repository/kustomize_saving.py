"""Saves edits to what kustomize or Flux builds, and proves each one by building again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from podgrid_engine.formats.writer.revision import Revision
from podgrid_engine.formats.writer.rewrite import FileRewrite
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import (
    FieldPath,
    Json,
    as_mapping,
    format_path,
    same,
    value_at,
    with_value,
)
from podgrid_engine.sources.repository.apps import RenderedApp, Repository
from podgrid_engine.sources.repository.boundary import require_inside
from podgrid_engine.sources.repository.kustomizations import FILE_NAMES, parts_of
from podgrid_engine.sources.repository.kustomize_changes import ObjectFiles, Texts, built_from
from podgrid_engine.sources.repository.kustomize_patches import changed_fields
from podgrid_engine.sources.repository.located import Located, Output, locate
from podgrid_engine.sources.repository.proof import RenderProof
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.sources.saving.plan import SavePlan, Unsaved
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import listed


class KustomizeSaver:
    def __init__(self, repository: Repository, app: RenderedApp) -> None:
        self._repository, self._app = repository, app

    def why_not(self, document: Document, path: FieldPath) -> str | None:
        """A patch can set any field, except one that a replacement fills in afterwards."""
        built = built_from(document)
        if not built or not built.lines.top.spec.at("replacements").value:
            return None
        lineage = built.lines.lineage(built.value)
        names = {"", document.key.name, *(e.name for e in (lineage.stages if lineage else ()))}
        for entry in built.lines.top.spec.entries("replacements"):
            for target in entry.entries("targets"):
                select = target.at("select")
                # Whom a narrower selection means is left for the proof to find out.
                is_meant = (
                    select.text("kind") in ("", document.key.kind)
                    and select.text("name") in names
                    and as_mapping(select.value).keys() <= {"kind", "name"}
                    and not target.at("reject").value
                )
                fields = (each.text() for each in target.entries("fieldPaths"))
                if is_meant and ".".join(map(str, path)) in fields:
                    place = entry.location
                    return (
                        f"{format_path(path)} is set by the replacement at {place.name}:"
                        f"{place.line}. Change the field that it copies."
                    )
        return None

    def plan(self, revisions: Sequence[Revision]) -> SavePlan:
        draft = _Draft(self._repository, self._app)
        saved, unsaved = [], []
        for revision in paced(revisions):
            document = revision.document
            fields = list(changed_fields(document.body, revision.body))
            known = next(filter(None, (self.why_not(document, each) for each in fields)), None)
            try:
                if not known:
                    draft.add(revision, fields)
                    saved.append(revision)
                    continue
            except InputError as error:
                known = f"{error}."
            title = f"{document.key.kind}/{document.key.name}"
            why = f"The edit to {title} cannot be saved in {self._app.name}: {known}"
            unsaved.append(Unsaved([revision], why))
        tree = self._repository.tree()
        require_inside(tree, draft.texts)
        files = tree.rewrites(draft.texts, saved)
        return SavePlan(files, unsaved=tuple(unsaved), notes=self._notes(saved, files))

    def _notes(self, saved: Sequence[Revision], files: Sequence[FileRewrite]) -> tuple[str, ...]:
        """A finding points at the file that has the field, which may not be the one to change."""
        places = (
            each.document.locate(path)
            for each in saved
            for path in changed_fields(each.document.body, each.body)
        )
        written = {each.path.resolve() for each in files}
        kept = {each.name for each in places if each.file and each.file.resolve() not in written}
        if not (kept and files):
            return ()
        verb = "are" if len(kept) > 1 else "is"
        return (f"This overrides {listed(sorted(kept))}, which {verb} left unchanged.",)


class _Draft:
    """The new texts so far, each of them proved, and the app that they give."""

    def __init__(self, repository: Repository, app: RenderedApp) -> None:
        self.texts: Texts = {}
        self._repository = repository
        apps = repository.load().apps
        self._others = [each for each in apps if each.name != app.name]
        found = next((each for each in apps if each.name == app.name), None)
        on_disk = found or repository.render_again(app)
        if not on_disk:
            raise InputError(f"{app.name} is no longer in the repository. Nothing was saved.")
        self._on_disk = self._app = on_disk

    def add(self, revision: Revision, fields: list[FieldPath]) -> None:
        """Takes the whole edit, or raises InputError with a clause that says why not."""
        key, before = revision.document.key, (self.texts, self._app)
        present = _find(self._on_disk, key)
        olds = ((value_at(revision.document.body, each), each) for each in fields)
        if not present or not all(same(old, value_at(present.body, at)) for old, at in olds):
            raise InputError("its files have changed on disk since they were read")
        try:
            while fields:
                fields = self._add_some(key, fields, revision.body)
        except InputError:
            self.texts, self._app = before
            raise

    def _add_some(self, key: ObjectKey, fields: list[FieldPath], edited: Json) -> list[FieldPath]:
        """Saves the fields that are kept where the first one is, and returns those that remain."""
        document = _find(self._app, key)
        if not document or not (built := built_from(document)):
            raise InputError("kustomize would know it by another name")
        files = ObjectFiles(
            self._repository.tree(self.texts),
            self._app,
            document,
            built,
            self._used_by_others(document),
            lambda texts: _find(self._render(texts), key),
        )
        homes = [files.home_of(each, edited) for each in fields]
        chosen = [each for each, home in zip(fields, homes, strict=True) if home == homes[0]]
        rest, body = [each for each in fields if each not in chosen], document.body
        for path in chosen:
            body = with_value(body, path, value_at(edited, path))
        if same(body, document.body):
            return rest
        paths = (each for each in self._app.recipes if isinstance(each, Path))
        is_built = all(each.name in FILE_NAMES for each in paths)
        proof = RenderProof(
            _objects(self._app, is_built),
            [Revision(document, body)],
            lambda: _objects(self._rendered_anew(), is_built),
        )
        why = "it has no place for one"
        for attempt in paced(files.attempts(chosen, body)):
            try:
                texts = attempt.texts()
            except (InputError, ParseError) as error:
                why = str(error).rstrip(".")
                continue
            if not (after := self._render(texts)):
                continue
            result = _objects(after, is_built)
            fault = proof.why_not(result)
            if attempt.is_partial and not proof.failure(result):
                fault = fault if not all(e.is_edited for e in proof.deviations(result)) else None
            if not (fault := fault or self._side_effects(texts)):
                self.texts, self._app = self.texts | texts, after
                return fields if attempt.is_partial else rest
            why = fault
        raise InputError(files.refusal(why))

    def _render(self, texts: Texts) -> RenderedApp | None:
        return self._repository.render_again(self._app, self.texts | texts)

    def _rendered_anew(self) -> RenderedApp:
        """Charts may give random values. An added line makes the tools run again, to show them."""
        tree, texts = self._repository.tree(self.texts), Texts()
        for path in self._app.inputs:
            with suppress(InputError):
                is_start = path.name in FILE_NAMES and "helmCharts" in tree.text(path)
                if is_start or path.name == "Chart.yaml":
                    texts[path] = tree.text(path) + "\n"
        return (self._render(texts) if texts else None) or self._app

    def _used_by_others(self, document: Document) -> dict[Path, str]:
        """An installed app's inputs include its installer's, which it does not build from."""
        return dict.fromkeys(self._named_from_outside, "another app") | {
            path: other.name
            for other in self._others
            if not other.installer
            or any(each.source.name == document.source.name for each in other.documents)
            for path in other.inputs
        }

    @lazy
    def _named_from_outside(self) -> set[Path]:
        """The files that kustomizations name from beyond the folder that the user has opened."""
        opened = self._repository.tree()
        whole = Tree(opened.top)
        files = (each for each in whole.files if each.name in FILE_NAMES)
        outside = (
            e for e in files if not e.is_relative_to(opened.root) and e not in self._app.inputs
        )
        parts = (part for each in outside for part in parts_of(whole, each))
        return {each for each in parts if each.name not in FILE_NAMES}

    def _side_effects(self, texts: Texts) -> str | None:
        near = [each for each in self._others if not each.inputs.isdisjoint(texts)]
        if not near:
            return None
        after = {each.name: each for each in self._repository.load(self.texts | texts).apps}
        changed = [each.name for each in near if _bodies(each) != _bodies(after.get(each.name))]
        return f"it would also change {listed(changed)}" if changed else None


def _find(app: RenderedApp | None, key: ObjectKey) -> Document | None:
    return next((each for each in app.documents if each.key == key), None) if app else None


def _bodies(app: RenderedApp | None) -> list[Json] | None:
    return [each.body for each in app.documents] if app else None


def _objects(app: RenderedApp, is_built: bool) -> Output:
    """Plain files have no manifests, so an app that has some is compared by its documents."""
    plain = [Located(each.body, partial(locate, each)) for each in app.documents]
    manifests = list(app.manifests) if is_built else plain
    return Output(manifests=manifests, errors=list(app.errors), unchecked=list(app.unchecked))
