"""The graph as one caller sees it at one sequence. Every read is bounded."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Literal

from sqlalchemy import Connection

from pilotage.store.catalog import AnyRow, slices
from pilotage.store.graph import statements
from pilotage.store.graph.names import KINDS, Relation, folded, kinds, label_name
from pilotage.store.graph.nodes import Edge, Node, Outline, Ref, item_node, place_node
from pilotage.store.prepared import Prepared
from pilotage.store.visibility import View

Direction = Literal["both", "incoming", "outgoing"]

MOST_LINKS, MOST_CHILDREN, MOST_SELECTED = 10_000, 200, 100
_SAMPLED_DOCUMENTS, _PAGE = 1000, 50
_PLACE_KEY = re.compile(r"place:([0-7][0-9a-f]{15})")

_INNER = frozenset({"has_version", "contains", "parent_of", "supports", "reply_to"})
_PLACED = frozenset({"has_data_source", "contains", "parent_of", "points_to", "resolved_at"})


def is_place(ref: Ref) -> bool:
    return isinstance(ref, int) and ref < 0


def version_of(ref: Ref) -> int:
    """Negative for a place."""
    return ref if isinstance(ref, int) else ref[0]


def _edges(rows: Iterable[AnyRow]) -> list[Edge]:
    edges: list[Edge] = []
    for own, kind, other in rows:
        relation, inward = KINDS[kind]
        if inward:
            edges.append((other, relation, own))
        else:
            edges.append(((own, "") if relation == "resolved_at" else own, relation, other))
    return edges


class GraphReader:
    """Refs come only from this reader, which has checked that the caller may see them."""

    def __init__(self, db: Connection, view: View) -> None:
        self.truncated = False
        """Whether a bound has cut any read short."""
        self.read_count = 0
        self._db, self._tenant = db, view.tenant
        self._parameters = view.parameters | {"own_tenant": view.tenant}
        self._versions: dict[int, AnyRow] = {}
        self._outlines: dict[int, Outline] = {}

    def _read(self, statement: Prepared, **values: Any) -> Sequence[AnyRow]:
        rows = statement.rows(self._db, self._parameters | values)
        self.read_count += len(rows)
        self.truncated |= len(rows) >= values.get("limit", math.inf)
        return rows

    def _about(self, rows: Sequence[int], statement: Prepared, **values: Any) -> list[AnyRow]:
        return [row for some in slices(rows) for row in self._read(statement, rows=some, **values)]

    def _load_versions(self, rows: Iterable[int]) -> None:
        missing = list(set(rows) - self._versions.keys())
        self._versions |= {row.id: row for row in self._about(missing, statements.VERSIONS)}

    def outlines(self, rows: Collection[int]) -> list[Outline]:
        missing = list(set(rows) - self._outlines.keys())
        self._load_versions(missing)
        parts = defaultdict(list)
        for chunk in self._about(missing, statements.OUTLINES):
            parts[chunk.version].append(chunk)
        self._outlines |= {row: Outline(self._versions[row], parts[row]) for row in missing}
        return [self._outlines[row] for row in rows]

    def nodes(self, refs: Iterable[Ref]) -> dict[Ref, Node]:
        places, items, inner = _sorted_out(dict.fromkeys(refs))
        self._load_versions([*items, *map(version_of, inner)])
        self.outlines({row for row, _ in inner})
        found: dict[Ref, Node] = {ref: self._outlines[ref[0]].nodes[ref] for ref in inner}
        found.update((row, item_node(self._versions[row])) for row in items)
        found.update((row.id, place_node(row)) for row in self._about(places, statements.PLACES))
        return found

    def select(self, selector: str) -> list[Ref]:
        """The nodes that have `selector` as their key, their logical id or their title."""
        selector = selector.replace("\0", "")
        label, key = folded(selector), _PLACE_KEY.fullmatch(selector)
        is_structure = selector.startswith("document-version:")
        selected = self._read(
            statements.SELECTED,
            label=label_name(self._tenant, label.partition("#")[0] if is_structure else label),
            document=selector.replace("item:", "document:", 1),
            place=~int(key[1], 16) if key else 0,
            folded=label,
            text=selector,
            limit=3 * MOST_SELECTED,
        )
        rows = sorted({row for (row,) in selected})
        refs: list[Ref] = [row for row in rows if row < 0]
        items = self.nodes(rows[len(refs) :])
        for row, item in items.items():
            # A path or an item's key names nothing inside the document, which need not be read.
            if selector in (item.key, item.logical_id) and item.title != self._title(row):
                refs.append(row)
                continue
            inner = self.outlines([version_of(row)])[0].nodes
            refs += (
                ref
                for ref, node in ((row, item), *inner.items())
                if selector in (node.key, node.logical_id) or folded(node.title or "") == label
            )
        self.truncated |= len(refs) > MOST_SELECTED
        return refs[:MOST_SELECTED]

    def _title(self, ref: Ref) -> str:
        return str(self._versions[version_of(ref)].title)

    def edges(
        self,
        refs: Collection[Ref],
        relations: Collection[Relation],
        direction: Direction,
        *,
        entering: Collection[int] | None = None,
        toward: Collection[Ref] | None = None,
        most_links: int = MOST_LINKS,
    ) -> list[Edge]:
        """The edges that lead from `refs`: links first, and a place's many children last.

        With `entering`, only those items lead to what is inside their document. With `toward`,
        links that lead elsewhere are left out, which is much quicker.
        """
        places, items, inner = _sorted_out(refs)
        outward = kinds(relations) if direction != "incoming" else 0
        inward = kinds(relations, inward=True) if direction != "outgoing" else 0
        own = outward | inward
        # Seen from the other end, an edge runs the other way.
        others = outward << 1 | inward >> 1
        bounds: dict[str, Any] = {"kinds": own, "others": others, "limit": most_links}
        if toward is None:
            links = self._about(items, statements.LINKS_AROUND, **bounds)
        else:
            links = self._about(
                items, statements.LINKS_BETWEEN, goals=_sorted_out(toward)[1], **bounds
            )
        around: list[Edge] = []
        if not _INNER.isdisjoint(relations):
            entered = [row for row in items if entering is None or row in entering]
            for outline in self.outlines(dict.fromkeys([*entered, *map(version_of, inner)])):
                around += outline.edges
        if not _PLACED.isdisjoint(relations):
            held = [*items, *(row for row, key in inner if not key)]
            around += _edges(self._about(held, statements.PLACES_ABOVE, kinds=own))
            around += map(tuple, self._about(places, statements.PARENT_PLACES))
            for place in places:
                below = {"rows": [place], "limit": MOST_CHILDREN, "kinds": others}
                around += map(tuple, self._read(statements.CHILD_PLACES, **below))
                around += _edges(self._read(statements.ITEMS_BELOW, **below))
        sources = set(refs) if direction != "incoming" else ()
        targets = set(refs) if direction != "outgoing" else ()
        leading = (
            (source, relation, target)
            for source, relation, target in around
            if relation in relations and (source in sources or target in targets)
        )
        return list(dict.fromkeys([*_edges(links), *leading]))

    def edges_of(self, relation: Relation) -> Iterator[Edge]:
        """Edges of one relation, for as long as they are wanted; some may come twice."""
        both_ways = kinds([relation]) | kinds([relation], inward=True)
        yield from _edges(self._read(statements.ANY_LINKS, kinds=both_ways, limit=MOST_LINKS))
        if relation in _INNER | _PLACED:
            sample = self._read(statements.ANY_VERSIONS, limit=_SAMPLED_DOCUMENTS)
            for page in slices([row for (row,) in sample], _PAGE):
                above = [place for (place,) in self._about(page, statements.ALL_PLACES_ABOVE)]
                found = list[Edge](map(tuple, self._about(above, statements.PARENT_PLACES)))
                found += _edges(self._about(page, statements.PLACES_ABOVE, kinds=both_ways))
                if relation in _INNER:
                    found += (edge for outline in self.outlines(page) for edge in outline.edges)
                yield from (edge for edge in found if edge[1] == relation)


def _sorted_out(refs: Collection[Ref]) -> tuple[list[int], list[int], list[tuple[int, str]]]:
    """Places, items, and nodes inside documents."""
    rows = [ref for ref in refs if isinstance(ref, int)]
    inner = [ref for ref in refs if isinstance(ref, tuple)]
    return [row for row in rows if row < 0], [row for row in rows if row > 0], inner
