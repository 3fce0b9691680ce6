"""The second hop: what the best hits link to or mention is often the rest of the answer."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from pilotage.retrieval.fusion import Scores, best_first
from pilotage.store.graph.statements import LEADS
from pilotage.store.visibility import View

_STARTS, _MOST_LEADS = 3, 200
_PULL = 0.7
# A title in lower case may be just a turn of phrase, and a name in constant use is a page footer.
_VAGUE, _COMMON = 0.4, 0.3


def follow(
    db: Connection, view: View, scores: Scores, allowed: Callable[[Sequence[int]], list[bool]]
) -> dict[int, tuple[float, int]]:
    """Chunks with their raised score and the hit that led to them, which they never overtake."""
    starts = best_first(scores)[:_STARTS]
    leads = LEADS.rows(db, view.parameters | {"rows": starts, "limit": _MOST_LEADS})
    if not leads:
        return {}
    candidates = sorted(scores)
    namesakes = Counter((start, name) for start, name, *_ in leads)
    weights: dict[tuple[int, int], float] = {}
    for start, name, vague, common, first, last in leads:
        # The document's best chunk for this query; failing that, its opening.
        inside = candidates[bisect_left(candidates, first) : bisect_right(candidates, last)]
        way = start, max(inside, key=scores.__getitem__, default=first)
        weight = (_VAGUE if vague else 1) * (_COMMON if common else 1) / namesakes[start, name]
        weights[way] = max(weight, weights.get(way, 0))
    spread = {start: sum(w for way, w in weights.items() if way[0] == start) for start in starts}
    raised: dict[int, tuple[float, int]] = {}
    passing = allowed([row for _, row in weights])
    for ((start, row), weight), passes in zip(weights.items(), passing, strict=True):
        own = scores.get(row, 0)
        score = own + _PULL * weight / math.sqrt(max(spread[start], 1)) * (scores[start] - own)
        if passes and score > raised.get(row, (own, start))[0]:
            raised[row] = score, start
    return raised
