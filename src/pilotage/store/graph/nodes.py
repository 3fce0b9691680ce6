"""Nodes, and the outline of a document: its version, sections, tables, comments and chunks."""

import posixpath
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from pilotage.core.records import Json
from pilotage.store.catalog import AnyRow
from pilotage.store.graph.names import Relation
from pilotage.store.graph.origins import details_of
from pilotage.store.graph.writing import item_title

Ref = int | tuple[int, str]
"""A place's id, which is negative; an item, as the row of its visible version; or that row with
the key of a node inside the document, where the empty key is the version itself."""

Edge = tuple[Ref, Relation, Ref]
"""Source, relation and target. A walk makes thousands, and a named tuple costs far more."""

Kind = Literal["Tenant", "DataSource", "SourceEntity", "DocumentVersion", "Structure", "Chunk"]
Scope = Literal["TENANT", "SOURCE_SCOPE", "DOCUMENT_VERSION"]

_LONGEST_TITLE = 512
_PLACE_KINDS: dict[str, Kind] = {"tenant": "Tenant", "data_source": "DataSource"}


class Owner(Struct, frozen=True):
    ownership_scope: Scope
    owner_id: str
    source_scope_id: str | None
    document_id: str | None = None
    document_version_id: str | None = None


class Node(Struct, frozen=True):
    key: str
    kind: Kind
    entity_type: str
    logical_id: str
    title: str | None
    owner: Owner
    section_path: Sequence[str] = ()
    attributes: Json = {}


def place_node(place: AnyRow) -> Node:
    scope: Scope = "SOURCE_SCOPE" if place.source_id else "TENANT"
    return Node(
        f"place:{~place.id:016x}",
        _PLACE_KINDS.get(place.entity_type, "SourceEntity"),
        place.entity_type,
        place.logical_id,
        place.title[:_LONGEST_TITLE],
        Owner(scope, place.tenant_id, place.source_id),
    )


def item_node(version: AnyRow) -> Node:
    details = details_of(version)
    usual = "local_file" if version.source_type == "local" else "generic_source_item"
    attributes = {
        "relative_path": version.item,
        "source_item_id": version.item,
        "suffix": posixpath.splitext(details.file_name or version.item)[1],
        "connector_type": version.source_type,
        "connection_id": version.connection_id,
        "document_kind": details.kind,
        "source_uri": details.uri,
    } | {key: details.metadata.get(key) for key in ("issue_key", "space_key", "sha")}
    return Node(
        version.document_id.replace("document:", "item:"),
        "SourceEntity",
        details.entity_type or usual,
        version.item,
        item_title(version, details)[:_LONGEST_TITLE],
        Owner("SOURCE_SCOPE", version.tenant_id, version.source_id),
        attributes={key: value for key, value in attributes.items() if value},
    )


class Outline:
    """A structure's key holds its version's id, by which a selector finds the document."""

    def __init__(self, version: AnyRow, chunks: Sequence[AnyRow]) -> None:
        identity = version.tenant_id, version.source_id, version.document_id, version.version_id
        self._owner = Owner("DOCUMENT_VERSION", *identity)
        self._row: int = version.id
        self._key: str = version.version_id
        self._top: Ref = (self._row, "")
        self._sections: dict[tuple[str, ...], Ref] = {(): self._top}
        self._comments: dict[str, Ref] = {}
        whole = version.document_id, version.title[:_LONGEST_TITLE], self._owner
        self.nodes: dict[Ref, Node] = {
            self._top: Node(self._key, "DocumentVersion", "document_version", *whole)
        }
        self.edges: list[Edge] = [(self._row, "has_version", self._top)]
        holder: Ref = self._top
        before = None
        for chunk in chunks:
            path = tuple(chunk.section_path)
            if (chunk.kind, path) != before or chunk.kind == "comment":
                holder, before = self._holder(chunk, path), (chunk.kind, path)
            ref, key, position = (self._row, chunk.chunk_id), chunk.chunk_id, chunk.ordinal
            self.nodes[ref] = Node(
                key, "Chunk", "chunk", key, None, self._owner, path, {"ordinal": position}
            )
            self.edges.append((ref, "supports", holder))

    def _structure(self, entity_type: str, title: str | None, path: tuple[str, ...]) -> Ref:
        key = f"{self._key}#{entity_type}-{len(self.nodes)}"
        ref = self._row, key
        self.nodes[ref] = Node(key, "Structure", entity_type, key, title, self._owner, path)
        self.edges.append((self._top, "contains", ref))
        return ref

    def _section(self, path: tuple[str, ...]) -> Ref:
        if path not in self._sections:
            parent = self._section(path[:-1])
            self._sections[path] = self._structure("section", path[-1], path)
            if parent != self._top:
                self.edges.append((parent, "parent_of", self._sections[path]))
        return self._sections[path]

    def _holder(self, chunk: AnyRow, path: tuple[str, ...]) -> Ref:
        if chunk.kind == "comment":
            comment = str(next(iter(chunk.locator.get("source_element_ids") or ()), path))
            if comment not in self._comments:
                parent = self._comments.get(chunk.locator.get("reply_to"))
                self._comments[comment] = self._structure("comment", None, path)
                if parent:
                    self.edges.append((self._comments[comment], "reply_to", parent))
            return self._comments[comment]
        section = self._section(path)
        if chunk.kind != "table":
            return section
        table = self._structure("table", None, path)
        if path:
            self.edges.append((section, "contains", table))
        return table
