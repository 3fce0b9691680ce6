"""Bounded walks: breadth first from one side, and for paths from both."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from pilotage.store.graph.names import Relation
from pilotage.store.graph.nodes import Edge, Ref
from pilotage.store.graph.reading import (
    MOST_CHILDREN,
    Direction,
    GraphReader,
    is_place,
)

Path = tuple[list[Ref], list[Edge]]

_REVERSED: dict[Direction, Direction] = {
    "both": "both",
    "incoming": "outgoing",
    "outgoing": "incoming",
}
_FIRST_PART, _WIDEST_LEVEL, _MOST_STEPS = 16, 5000, 200_000


def neighbourhood(
    reader: GraphReader,
    starts: Sequence[Ref],
    relations: Collection[Relation],
    direction: Direction,
    depth: int,
    most_nodes: int,
) -> tuple[list[Ref], list[Edge]]:
    """The nearest nodes, and the edges that the walk met between them."""
    reached = dict.fromkeys(starts[:most_nodes])
    reader.truncated |= len(starts) > most_nodes
    level, met = list(reached), dict[Edge, None]()
    for _ in range(depth):
        known, full = len(reached), False
        for edge in reader.edges(level, relations, direction, most_links=20 * most_nodes):
            source, _, target = edge
            far = target if source in reached else source
            if far in reached or len(reached) < most_nodes:
                reached[far] = met[edge] = None
            else:
                reader.truncated = full = True
        level = list(reached)[known:]
        if full or not level:
            break
    return list(reached), list(met)


class _Side:
    """A breadth-first search from one end, which remembers every way back to it."""

    def __init__(self, ends: Sequence[Ref], direction: Direction) -> None:
        self.direction = direction
        self.depth = 0
        self.level = list(ends)
        self.distance = dict.fromkeys(ends, 0)
        self.back: dict[Ref, list[Edge]] = {ref: [] for ref in ends}

    @property
    def cost(self) -> int:
        return len(self.level) + MOST_CHILDREN * sum(map(is_place, self.level))

    def descend(self) -> Iterator[list[Ref]]:
        """Begin the next level. Gives the nodes that lead to it in parts, as few may be needed."""
        self.depth += 1
        above, self.level, given = self.level, [], 0
        while part := above[given : given + max(_FIRST_PART, given // 4)]:
            yield part
            given += len(part)

    def take(self, above: list[Ref], edges: list[Edge]) -> None:
        sources = set(above) if self.direction != "incoming" else ()
        targets = set(above) if self.direction != "outgoing" else ()
        back, known = self.back, len(self.back)
        for edge in edges:
            source, _, target = edge
            if source in sources:
                back.setdefault(target, []).append(edge)
            if target in targets:
                back.setdefault(source, []).append(edge)
        new = list(islice(back, known, None))
        self.level += new
        self.distance |= dict.fromkeys(new, self.depth)


class _PathSearch:
    def __init__(self, first: _Side, last: _Side) -> None:
        self._first, self._last = first, last
        self.steps_left = _MOST_STEPS

    def _ways(self, side: _Side, at: Ref, length: int, used: set[Ref]) -> Iterator[Path]:
        """Simple paths of `length` edges from the side's end to `at`. Their nodes are in `used`."""
        if not length:
            yield [at], []
            return
        for edge in side.back[at]:
            source, _, target = edge
            before = source if target == at else target
            self.steps_left -= 1
            if self.steps_left < 0:
                return
            is_end = 0 in (self._first.distance.get(before), self._last.distance.get(before))
            reaches = side.distance[before] < length and is_end == (length == 1)
            if reaches and before not in used:
                used.add(before)
                for nodes, edges in self._ways(side, before, length - 1, used):
                    yield [*nodes, at], [*edges, edge]
                used.remove(before)

    def meeting(self) -> Iterator[Path]:
        """The paths that are as long as the two sides are deep."""
        first, last = self._first, self._last
        smaller, larger = sorted((first.distance, last.distance), key=len)
        for middle in filter(larger.__contains__, smaller):
            if all((side.distance[middle] == 0) == (side.depth == 0) for side in (first, last)):
                used = {middle}
                for nodes, edges in self._ways(first, middle, first.depth, used):
                    for rest, more in self._ways(last, middle, last.depth, used):
                        yield nodes + rest[-2::-1], edges + more[::-1]


def shortest_paths(
    reader: GraphReader,
    starts: Sequence[Ref],
    ends: Sequence[Ref],
    relations: Collection[Relation],
    direction: Direction,
    depth: int,
    most: int,
) -> list[Path]:
    """Paths that visit no node twice, shortest first."""
    ends = [ref for ref in ends if ref not in starts]
    if not (starts and ends):
        return []
    # The inside of a document hangs from its item alone, so no path between others leads through.
    entering = {ref[0] for ref in (*starts, *ends) if isinstance(ref, tuple)}
    sides = _Side(starts, direction), _Side(ends, _REVERSED[direction])
    search, paths = _PathSearch(*sides), list[Path]()
    while len(paths) < most and sides[0].depth + sides[1].depth < depth:
        side, other = sorted(sides, key=lambda one: one.cost)
        if len(side.level) > _WIDEST_LEVEL or search.steps_left < 0:
            reader.truncated = True
            break
        # The last level is the widest, and of it only the edges that join the two sides matter.
        is_last = side.depth + other.depth + 1 == depth
        toward = other.distance if is_last and len(other.distance) <= _WIDEST_LEVEL else None
        wanted, found = most - len(paths), []
        for above in side.descend():
            edges = reader.edges(above, relations, side.direction, entering=entering, toward=toward)
            side.take(above, edges)
            if len(found := list(islice(search.meeting(), wanted))) == wanted:
                break
        paths += found
    reader.truncated |= len(paths) == most or search.steps_left < 0
    return paths
