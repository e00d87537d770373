"""The smallest changes to an object's text that give it a wanted value."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.formats.writer.blocks import Addition, BlockWriter, Gap, additions, takes_lines
from podgrid_engine.formats.writer.flow import flow_splices
from podgrid_engine.formats.writer.lines import (
    Splice,
    begins_line,
    column,
    line_end,
    line_start,
    margin,
    next_line,
    next_token,
    past_comments,
)
from podgrid_engine.formats.writer.outline import YamlEntry, YamlNode, merged_value
from podgrid_engine.formats.writer.revision import align, alike
from podgrid_engine.formats.writer.style import YamlStyle, style_of
from podgrid_engine.model.paths import same

_LITERAL_BODY = re.compile(r"(\|-?)(?: .*)?\r?\n( +)(?=\S)")


class _Nested(Struct, frozen=True):
    """A block that becomes the value of a key, in place of a value of another kind."""

    at: int
    indent: int
    added: list[Addition]


def splices_for(text: str, root: YamlNode, wanted: Any, literals: bool) -> list[Splice]:
    """The changes to `root`, in order."""
    return _Splicer(text, replace(style_of(text, root), literals=literals)).run(root, wanted)


class _Splicer:
    """Walks the text in order, so that it knows at each alias what the anchor has become.

    An alias stays if it still gives the wanted value, and is written out if not. That is
    what keeps an edit from reaching the other users of an anchor.
    """

    def __init__(self, text: str, style: YamlStyle) -> None:
        self._text, self._style = text, style
        self._anchors: dict[str, Any] = {}
        # Blocks are written last, when it is known which removed entries can be reused.
        self._changes: list[Splice | Gap | _Nested] = []

    def run(self, root: YamlNode, wanted: Any) -> list[Splice]:
        self._revise_entries(root, wanted)
        gaps = [change for change in self._changes if isinstance(change, Gap)]
        writer = BlockWriter(self._text, self._style, [e for gap in gaps for e in gap.removed])
        splices = []
        for change in self._changes:
            if isinstance(change, _Nested):
                lines = writer.lines(change.added, change.indent)
                splices.append(Splice(change.at, change.at, lines))
            else:
                splices.append(writer.insertion(change) if isinstance(change, Gap) else change)
        splices += [splice for gap in gaps for splice in writer.removals(gap)]
        # Stable, so that of two insertions at one place the deeper stays first.
        return sorted(splices, key=lambda splice: (splice.start, splice.end))

    def _revise(self, entry: YamlEntry, wanted: Any, parent: YamlNode) -> None:
        node = entry.node
        if self._must_go(node, wanted):
            if entry.key and not _stays_inline(node, wanted, parent):
                self._replace_beneath_key(entry, entry.key, wanted)
            else:
                text = self._text
                indent = margin(text, entry.start) if begins_line(text, entry.start) else None
                self._put(node.start, node, self._style.flow(wanted, indent))
        elif node.kind != "alias":
            unchanged = same(node.value, wanted)
            if node.kind == "scalar" and not unchanged:
                self._replace_scalar(node, wanted)
            elif node.entries and (node.linked or not unchanged):
                self._revise_entries(node, wanted)
            if node.anchor:
                self._anchors[node.anchor] = wanted

    def _must_go(self, node: YamlNode, wanted: Any) -> bool:
        """Whether a value has to be rewritten, rather than edited. Its anchor goes with it."""
        if node.kind == "alias":
            return node.anchor not in self._anchors or not same(self._anchors[node.anchor], wanted)
        if node.kind == "scalar":
            return takes_lines(wanted)
        if not node.entries or node.style == ":":
            return not same(node.value, wanted) or (bool(node.entries) and node.linked)
        return type(wanted) is not type(node.value) or bool(node.value and not wanted)

    def _revise_entries(self, node: YamlNode, wanted: Any) -> None:
        plan = self._plan_mapping if node.kind == "mapping" else self._plan_sequence
        before: YamlEntry | None = None
        removed: list[YamlEntry] = []
        added: list[Addition] = []
        for entry, value in plan(node, wanted):
            if entry is None:
                added.append(value)
            elif value is None:
                removed.append(entry)
            elif not entry.key and self._needs_new_item(entry.node, value.value, node):
                removed.append(entry)
                added.append(value)
            else:
                self._close(node, Gap(before, removed, added, entry))
                if entry.key:
                    self._revise_key(entry.key, value.key)
                self._revise(entry, value.value, node)
                before, removed, added = entry, [], []
        self._close(node, Gap(before, removed, added, None))

    def _revise_key(self, key: YamlNode, name: str) -> None:
        if name != key.value or self._must_go(key, name):
            self._changes.append(Splice(key.start, key.end, self._style.scalar(name, key.style)))
        elif key.anchor:
            self._anchors[key.anchor] = name

    def _needs_new_item(self, item: YamlNode, wanted: Any, parent: YamlNode) -> bool:
        return self._must_go(item, wanted) and not _stays_inline(item, wanted, parent)

    def _close(self, node: YamlNode, gap: Gap) -> None:
        if gap.removed or gap.added:
            flow = node.style and flow_splices(self._text, self._style, node, gap)
            self._changes += flow or [gap]

    # A plan lists, in order, (entry, what it becomes), (entry, None) and (None, addition).

    def _plan_sequence(
        self, node: YamlNode, wanted: list[Any]
    ) -> list[tuple[YamlEntry | None, Any]]:
        plan: list[tuple[YamlEntry | None, Any]] = []
        old, new = 0, 0
        for i, j in [*align(node.value, wanted), (len(node.entries), len(wanted))]:
            plan += [(entry, None) for entry in node.entries[old:i]]
            plan += [(None, addition) for addition in additions(wanted[new:j])]
            if i < len(node.entries):
                plan.append((node.entries[i], Addition(None, wanted[j])))
            old, new = i + 1, j + 1
        return plan

    def _plan_mapping(
        self, node: YamlNode, wanted: dict[str, Any]
    ) -> list[tuple[YamlEntry | None, Any]]:
        fates, inherited = self._fates(node, wanted)
        placed = {fate.key: entry for entry, fate in fates.items()}
        missing = [key for key in wanted if key not in placed and key not in inherited]
        for key in [] if "<<" in placed else list(missing):
            spare = (e for e in node.entries if e not in fates and not e.is_merge)
            if renamed := next((e for e in spare if alike(e.node.value, wanted[key])), None):
                fates[renamed], placed[key] = Addition(key, wanted[key]), renamed
                missing.remove(key)

        # A new key follows the one that it follows in `wanted`, but overrides come after a merge.
        following: dict[YamlEntry | None, list[Addition]] = {}
        previous = None
        for key, value in wanted.items():
            previous = placed.get(key, previous)
            if key in missing:
                place = node.entries[-1] if "<<" in placed else previous
                following.setdefault(place, []).append(Addition(key, value))
        plan: list[tuple[YamlEntry | None, Any]] = []
        for entry in [None, *node.entries]:
            plan += [(entry, fates.get(entry))] if entry else []
            plan += [(None, addition) for addition in following.get(entry, [])]
        return plan

    def _fates(
        self, node: YamlNode, wanted: dict[str, Any]
    ) -> tuple[dict[YamlEntry, Addition], set[str]]:
        """What becomes of the entries that keep their key, and the keys that a merge supplies."""
        fates: dict[YamlEntry, Addition] = {}
        settled: set[str] = set()  # by a later entry, since the last one wins
        inherited: set[str] = set()
        for entry in reversed(node.entries):
            name = str(entry.name)
            if entry.is_merge:
                earlier = {e.name for e in node.entries[: node.entries.index(entry)]}
                value = self._merge_value(entry.node)
                given = {} if value is None else merged_value(value)
                given = {key: item for key, item in given.items() if key not in settled}
                untouched = same(value, entry.node.value) and same(node.value, wanted)
                # Readers differ on whether a merge overrides the keys above it.
                fits = given.keys() <= wanted.keys() and not earlier & given.keys()
                if value is not None and (untouched or fits):
                    fates[entry] = Addition(name, value)
                    inherited |= {key for key in given if same(given[key], wanted.get(key))}
                    settled |= given.keys()
            elif name in settled:
                fates[entry] = Addition(name, entry.node.value)
            elif name in wanted or entry.node.value is None:
                fates[entry] = Addition(name, wanted.get(name))
                settled.add(name)
        return dict(reversed(fates.items())), inherited

    def _merge_value(self, node: YamlNode) -> Any:
        """What the value of a merge key has become, or None if it can no longer be merged."""
        if node.kind == "sequence":
            parts = [self._merge_value(entry.node) for entry in node.entries]
            return None if None in parts else parts
        value = self._anchors.get(str(node.anchor)) if node.kind == "alias" else node.value
        return value if isinstance(value, dict) else None

    def _replace_scalar(self, node: YamlNode, wanted: Any) -> None:
        text = self._text
        properties_end = node.properties_end(text)
        tagged = "!" in text[node.start : properties_end]
        start = node.start
        if node.anchor and not tagged:
            start = min(next_token(text, properties_end), node.end)
        if literal := self._literal(node, start, wanted):
            self._changes += literal
            return
        anchor = f"&{node.anchor} " if node.anchor and tagged else ""
        self._put(start, node, anchor + self._style.scalar(wanted, node.style))

    def _literal(self, node: YamlNode, start: int, wanted: Any) -> list[Splice]:
        """A new header and new lines for a `|` scalar, if it can hold the value."""
        old = _LITERAL_BODY.match(self._text, start, node.end)
        if not old or not (new := self._style.literal(wanted, old[2])):
            return []
        header = [] if old[1] == new[0] else [Splice(*old.span(1), new[0])]
        return [*header, Splice(old.start(2), node.end, new[1])]

    def _put(self, start: int, node: YamlNode, written: str) -> None:
        """Write an inline value over the rest of a node that is not a block collection."""
        text = self._text
        if start == node.end:
            before = text[node.start - 1]
            written = (" " if before in ":- " or node.anchor else ": ") + written
        if node.ends_in_block_scalar:
            # Keep the comment on the header's line.
            header = text[start : line_end(text, start)]
            written += header[len(header.partition(" #")[0].rstrip()) :]
        self._changes.append(Splice(start, node.end, written))

    def _replace_beneath_key(self, entry: YamlEntry, key: YamlNode, wanted: Any) -> None:
        text, node, style = self._text, entry.node, self._style
        colon = next_token(text, key.end) + 1
        inline = "" if takes_lines(wanted) else " " + style.scalar(wanted)
        self._changes.append(Splice(colon, colon, inline))
        end = node.properties_end(text) if node.is_block else node.end
        if node.start < end:
            start = len(text[colon : node.start].rstrip()) + colon
            self._changes.append(Splice(start, end))
        indent = column(text, entry.start)
        if node.is_block:
            self._changes.append(Gap(None, node.entries, [], None))
            at = line_start(text, node.entries[0].start)
        else:
            at = past_comments(text, next_line(text, node.end), indent)
        if takes_lines(wanted):
            step = style.step if isinstance(wanted, dict) else style.list_step
            self._changes.append(_Nested(at, indent + len(step), additions(wanted)))


def _stays_inline(node: YamlNode, wanted: Any, parent: YamlNode) -> bool:
    """Whether the value that replaces `node` is written in flow style, in its place."""
    written_in_flow = bool(node.entries and node.style)
    return bool(parent.style) or written_in_flow or not (node.is_block or takes_lines(wanted))
