"""Reading the graph for a caller: triplets, paths, subgraphs, and the context of search hits."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import asdict

from pilotage.core.errors import PilotageError
from pilotage.core.principal import Principal
from pilotage.core.records import Hit, Json
from pilotage.retrieval.graph_queries import PathQuery, SubgraphQuery, TripletQuery
from pilotage.retrieval.search import Found
from pilotage.retrieval.walks import neighbourhood, shortest_paths
from pilotage.store.catalog import Catalog
from pilotage.store.graph.names import RELATIONS, hashed
from pilotage.store.graph.nodes import Edge, Node, Ref
from pilotage.store.graph.reading import GraphReader, is_place, version_of
from pilotage.store.indexes.tenants import Indexes
from pilotage.store.tenants import find_tenant
from pilotage.store.visibility import View

log = logging.getLogger(__name__)

_SCHEMA = {"graph_schema_version": "2.0"}
_OBSERVED_HITS, _OBSERVED_NODES = 10, 100
_STRUCTURAL = {"has_data_source", "contains", "has_version", "supports"}
_BETWEEN_ITEMS = frozenset(RELATIONS) - _STRUCTURAL - {"parent_of", "points_to", "resolved_at"}


class _Shapes:
    """Nodes and edges as JSON, whole or in the compact form that is meant for a model."""

    def __init__(self, reader: GraphReader, refs: Iterable[Ref], compact: bool) -> None:
        self._nodes: dict[Ref, Node] = reader.nodes(refs)
        self._compact = compact

    def node(self, ref: Ref) -> Json:
        node = self._nodes[ref]
        shape = {"node_key": node.key, "node_kind": node.kind, "entity_type": node.entity_type}
        named = {"title": node.title, "section_path": list(node.section_path)}
        if self._compact:
            optional = named | {"document_id": node.owner.document_id}
            return shape | {key: value for key, value in optional.items() if value}
        rest = {"logical_id": node.logical_id, "attributes": node.attributes}
        return {**shape, **named, **rest, **asdict(node.owner), **_SCHEMA}

    def edge(self, edge: Edge) -> Json:
        start, relation, end = edge
        source, target = self._nodes[start], self._nodes[end]
        shape = {
            "relation_type": relation,
            "source_node_key": source.key,
            "target_node_key": target.key,
        }
        if self._compact:
            return shape
        owner = source.owner if source.owner.document_id else target.owner
        between_items = not any(isinstance(ref, tuple) or is_place(ref) for ref in (start, end))
        return {
            **shape,
            **asdict(owner),
            **_SCHEMA,
            "relation_id": f"relation:{hashed(*shape.values()):016x}",
            "source_relation_version": "1",
            "source_explicit": between_items and relation != "mentions",
            "attributes": {},
        }

    def both(self, refs: Iterable[Ref], edges: Iterable[Edge]) -> Json:
        return {"nodes": list(map(self.node, refs)), "relations": list(map(self.edge, edges))}


def _diagnostics(reader: GraphReader, accepted: int) -> Json:
    """What is stale or unpublished never leaves the catalog, so none is counted."""
    return {
        "diagnostics": {
            "candidate_count": max(reader.read_count, accepted),
            "accepted_count": accepted,
            "stale_count": 0,
            "unpublished_count": 0,
            "projection_truncated": reader.truncated,
        }
    }


def _matching(reader: GraphReader, query: TripletQuery) -> Iterable[Edge]:
    relations = [query.predicate] if query.predicate else RELATIONS
    subjects = reader.select(query.subject) if query.subject else None
    objects = reader.select(query.object) if query.object else None
    # A place may have countless children, but each child has few places.
    if objects is not None and (subjects is None or any(map(is_place, subjects))):
        edges = reader.edges(objects, relations, "incoming")
        return (edge for edge in edges if subjects is None or edge[0] in subjects)
    if subjects is not None:
        edges = reader.edges(subjects, relations, "outgoing")
        return (edge for edge in edges if objects is None or edge[2] in objects)
    return reader.edges_of(relations[0])


def _surroundings(reader: GraphReader, hit: Hit, most: int) -> tuple[list[Ref], list[Edge]]:
    """Two hops round the chunk, its document's item, and the items linked with that."""
    chunk = reader.select(hit.id)[:1]
    item = [version_of(ref) for ref in chunk]
    items, links = neighbourhood(reader, item, _BETWEEN_ITEMS, "both", 1, most // 2)
    refs, edges = neighbourhood(reader, chunk, RELATIONS, "both", 2, most - len(items))
    owning: list[Edge] = [(row, "has_version", (row, "")) for row in item if (row, "") in refs]
    return list(dict.fromkeys(refs + items)), list(dict.fromkeys(edges + owning + links))


def _observed(reader: GraphReader, hits: Sequence[Hit]) -> Json:
    around = [_surroundings(reader, hit, _OBSERVED_NODES // len(hits)) for hit in hits]
    all_refs = {ref for refs, _ in around for ref in refs}
    shapes, documents = _Shapes(reader, all_refs, compact=True), dict[str, Json]()
    for hit, (refs, edges) in zip(hits, around, strict=True):
        about = {"document_id": hit.document_id, "title": hit.title}
        document = documents.setdefault(
            hit.document_id, about | {"sections": [], "related_results": []}
        )
        document["sections"] = list(dict.fromkeys(document["sections"] + hit.section_path))
        document["related_results"].append({"result_id": hit.id} | shapes.both(refs, edges))
    return {
        "graph_documents": list(documents.values()),
        "graph_nodes": len(all_refs),
        "graph_relations": len({edge for _, edges in around for edge in edges}),
        "graph_truncated": reader.truncated,
    }


NOT_OBSERVED: Json = {
    "graph_documents": [],
    "graph_nodes": 0,
    "graph_relations": 0,
    "graph_truncated": False,
}


class Graph:
    """Every method blocks. `tenant` is as the caller named it, and is checked here."""

    def __init__(self, catalog: Catalog, indexes: Indexes) -> None:
        self._catalog, self._indexes = catalog, indexes

    @contextmanager
    def _reading(self, principal: Principal, tenant: str | None) -> Iterator[GraphReader]:
        tenant = principal.tenant(tenant)
        with self._catalog.read() as db:
            state = find_tenant(db, tenant)
            if state and state.graph_dropped:
                raise PilotageError(
                    f"The graph of tenant '{tenant}' was dropped. "
                    "Run `pilotage reindex` to rebuild it.",
                    status=503,
                    code="harbor_unavailable_error",
                    details={"reindex_required": True},
                )
            sequence = state.sequence if state else 0
            if state and state.generation and state.indexed < sequence:
                sequence = self._indexes.pin(state).sequence
            yield GraphReader(db, View(tenant, sequence, principal))

    def triplets(
        self, principal: Principal, tenant: str | None, query: TripletQuery, compact: bool = False
    ) -> Json:
        with self._reading(principal, tenant) as reader:
            edges = dict[Edge, None]()
            for edge in _matching(reader, query):
                if len(edges) == query.limit and edge not in edges:
                    reader.truncated = True
                    break
                edges[edge] = None
            shapes = _Shapes(reader, (end for edge in edges for end in edge[::2]), compact)
        triplets = [
            {
                "subject": shapes.node(source),
                "predicate": relation if compact else shapes.edge((source, relation, target)),
                "object": shapes.node(target),
            }
            for source, relation, target in edges
        ]
        return {"triplets": triplets} | _diagnostics(reader, len(triplets))

    def paths(
        self, principal: Principal, tenant: str | None, query: PathQuery, compact: bool = False
    ) -> Json:
        with self._reading(principal, tenant) as reader:
            starts, ends = reader.select(query.start_node), reader.select(query.end_node)
            bounds = query.relations, query.direction, query.max_depth, query.max_paths
            paths = shortest_paths(reader, starts, ends, *bounds)
            shapes = _Shapes(reader, (ref for refs, _ in paths for ref in refs), compact)
        return {"paths": [shapes.both(*path) for path in paths]} | _diagnostics(reader, len(paths))

    def subgraph(
        self, principal: Principal, tenant: str | None, query: SubgraphQuery, compact: bool = False
    ) -> Json:
        with self._reading(principal, tenant) as reader:
            bounds = query.relations, query.direction, query.max_depth, query.max_nodes
            refs, edges = neighbourhood(reader, reader.select(query.start_node), *bounds)
            shapes = _Shapes(reader, refs, compact)
        return shapes.both(refs, edges) | _diagnostics(reader, len(refs))

    def observe(self, found: Found) -> Json:
        """The graph round the first hits, in compact form. Empty if the graph cannot be read."""
        try:
            with self._catalog.read() as db:
                state = found.view and find_tenant(db, found.view.tenant)
                if found.view and state and not state.graph_dropped:
                    return _observed(GraphReader(db, found.view), found.hits[:_OBSERVED_HITS])
        except PilotageError as error:
            log.warning("The graph was not observed: %s", error.message)
        return dict(NOT_OBSERVED)
