"""Search: pin the indexes, ask the lanes, join them, and read the passages from the catalog."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from msgspec.structs import astuple
from sqlalchemy import Connection

from pilotage.core.errors import PilotageError
from pilotage.core.principal import Principal
from pilotage.core.records import Hit, Json, searchable_text
from pilotage.core.settings import Settings
from pilotage.core.threads import usable_cores
from pilotage.llm.embedders import Embedder, Embedders
from pilotage.llm.rerankers import Reranker
from pilotage.retrieval import fusion
from pilotage.retrieval.evidence import RELEVANT, closeness, strength
from pilotage.retrieval.hops import follow
from pilotage.store.catalog import Catalog
from pilotage.store.filters import check_filters
from pilotage.store.indexes.tenants import Indexes, dropped
from pilotage.store.passages import passages_by_row
from pilotage.store.tenants import TenantState, find_tenant
from pilotage.store.terms import identifier_terms, terms
from pilotage.store.visibility import View

if TYPE_CHECKING:
    from pilotage.store.indexes.snapshot import Lanes, Snapshot

log = logging.getLogger(__name__)

Lane = Literal["dense", "sparse", "hybrid"]

MAX_QUERY_CHARS, MAX_TOP_K = 16384, 100
_DEPTH = 50
# An embedding barely tells ERR-4012 from ERR-4021, so identifiers take weight from the dense lane.
_IDENTIFIER_PULL, _MOSTLY_IDENTIFIERS = 0.8, 0.5


@dataclass(frozen=True, slots=True)
class Found:
    hits: list[Hit] = field(default_factory=list)
    view: View | None = None
    """For further reads at the same sequence. None if the tenant holds nothing."""
    candidates: int = 0
    depth: int = 0
    relevant: bool = False
    """Whether the best hit is good enough to answer from."""
    degraded: str | None = None
    """Why a hybrid search had to do without its dense lane or its reranker."""


@dataclass(slots=True)
class _Search:
    """One query against pinned indexes, and what has been found for it so far."""

    db: Connection
    view: View
    snapshot: Snapshot
    lanes: Lanes
    query: str
    depth: int
    cosines: dict[int, float] = field(default_factory=dict)
    bm25: dict[int, float] = field(default_factory=dict)
    closeness: float | None = None
    coverage: float = 0
    identifier_share: float = 0
    linked_from: dict[int, int] = field(default_factory=dict)
    degraded: str | None = None

    def by_meaning(self, embedder: Embedder) -> None:
        cosines = dict(self.lanes.dense(embedder.embed_query(self.query), self.depth))
        self.closeness = closeness(embedder, max(cosines.values()))
        self.cosines = cosines

    def by_keywords(self) -> None:
        words = terms(self.query)
        self.bm25 = dict(self.lanes.sparse(words, self.depth))
        if self.bm25:
            rarity = {word: self.snapshot.text.rarity(word) for word in set(words)}
            total = sum(map(rarity.__getitem__, words))
            self.coverage = max(self.bm25.values()) / total
            exact = (rarity.get(word, 0) for word in identifier_terms(self.query))
            self.identifier_share = min(sum(exact) / total, self.coverage, 1)

    @property
    def strength(self) -> float:
        return strength(self.closeness, self.coverage, len(self.lanes))

    def lane_scores(self, row: int) -> dict[str, float]:
        scores = {"dense": fusion.dense_score(self.cosines[row])} if row in self.cosines else {}
        if row in self.bm25:
            scores["sparse"] = fusion.sparse_score(self.bm25[row])
        return scores

    def hits(self, scores: fusion.Scores, top_k: int) -> list[Hit]:
        rows = fusion.best_first(scores)[:top_k]
        passages = passages_by_row(self.db, self.view, rows)
        hits = []
        for row in filter(passages.__contains__, rows):
            origin = passages.get(self.linked_from.get(row, 0))
            ranking = scores[row], self.lane_scores(row), origin.id if origin else None
            hits.append(Hit(*(astuple(passages[row]) + ranking)))
        return hits


def _check(query: str, top_k: int, lane: Lane, filters: Json | None) -> None:
    if not query.strip():
        raise PilotageError("The query is empty.", status=422)
    if len(query) > MAX_QUERY_CHARS:
        raise PilotageError(f"A query has at most {MAX_QUERY_CHARS:,} characters.", status=422)
    if not 1 <= top_k <= MAX_TOP_K:
        raise PilotageError(f"top_k is 1 to {MAX_TOP_K}.", status=422)
    if lane not in ("dense", "sparse", "hybrid"):
        raise PilotageError("The lanes are dense, sparse and hybrid.", status=422)
    check_filters(filters)


class Retriever:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        indexes: Indexes,
        embedders: Embedders,
        reranker: Reranker | None = None,
    ) -> None:
        self._settings, self._catalog, self._indexes = settings, catalog, indexes
        self._embedders, self._reranker = embedders, reranker
        self._beside = ThreadPoolExecutor(usable_cores(), "keywords")

    def search(
        self,
        principal: Principal,
        tenant: str | None,
        query: str,
        *,
        top_k: int = 10,
        lane: Lane = "hybrid",
        filters: Json | None = None,
    ) -> Found:
        """Blocks. `tenant` is as the caller named it, and is checked here."""
        tenant = principal.tenant(tenant)
        _check(query, top_k, lane, filters)
        query = query.encode(errors="replace").decode()  # no tokenizer takes a lone surrogate
        with self._catalog.read() as db:
            state = find_tenant(db, tenant)
            if state and state.generation is None:
                raise dropped(tenant)
            if not (state and state.sequence and state.embedder):
                return Found()
            snapshot = self._indexes.pin(state)
            view = View(tenant, snapshot.sequence, principal)
            lanes = snapshot.lanes(db, view, filters or {})
            search = _Search(db, view, snapshot, lanes, query, max(top_k, _DEPTH))
            # Both lanes spend their time outside Python, so they run side by side.
            keywords = self._beside.submit(search.by_keywords) if lane == "hybrid" else None
            if lane != "sparse" and len(lanes):
                try:
                    search.by_meaning(self._embedders.matching(state.embedder, state.space))
                except PilotageError as error:
                    if lane == "dense":
                        raise PilotageError(error.message, status=503) from None
                    search.degraded = error.message
                    log.warning("Searching by keywords alone: %s", error.message)
            if lane == "sparse" or (keywords and keywords.cancel()):
                search.by_keywords()
            elif keywords:
                keywords.result()
            if lane == "hybrid":
                scores = self._hybrid(search, state)
            else:
                scaled = fusion.dense_score if lane == "dense" else fusion.sparse_score
                scores = {row: scaled(raw) for row, raw in (search.cosines | search.bm25).items()}
            hits = search.hits(scores, top_k)
        relevant = bool(hits) and search.strength >= RELEVANT
        return Found(hits, view, len(scores), search.depth, relevant, search.degraded)

    def _hybrid(self, search: _Search, state: TenantState) -> dict[int, float]:
        weight = self._settings.retrieval_dense_weight if search.cosines else 0
        if weight < 1:
            weight *= 1 - _IDENTIFIER_PULL * search.identifier_share
        scores = fusion.fuse(search.cosines, search.bm25, weight, search.depth)
        if weight and search.identifier_share < _MOSTLY_IDENTIFIERS:
            scores |= fusion.support(scores, search.snapshot.dense.vectors)
        if self._reranker and len(scores) > 1:
            scores |= self._reranked(search, self._reranker, scores)
        if scores and self._settings.retrieval_follow_links and not state.graph_dropped:
            raised = follow(search.db, search.view, scores, search.lanes.holds)
            for row, (score, origin) in raised.items():
                scores[row], search.linked_from[row] = score, origin
        best = search.strength
        return {row: best * score for row, score in scores.items()}

    def _reranked(
        self, search: _Search, reranker: Reranker, scores: fusion.Scores
    ) -> dict[int, float]:
        rows = fusion.best_first(scores)[: self._settings.rerank_depth]
        stored = passages_by_row(search.db, search.view, rows)
        passages = {row: stored[row] for row in rows if row in stored}
        texts = [
            searchable_text(" > ".join(dict.fromkeys([one.title, *one.section_path])), one.content)
            for one in passages.values()
        ]
        try:
            judged = dict(zip(passages, reranker(search.query, texts), strict=True))
        except PilotageError as error:
            search.degraded = error.message
            log.warning("Searching without the reranker: %s", error.message)
            return {}
        return fusion.blend(scores, judged) if judged else {}
