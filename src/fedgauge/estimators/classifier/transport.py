"""Exact optimal transport from many cases to a few classes."""

import numpy as np

from fedgauge.records import FloatArray, IntArray

_NEGLIGIBLE = 1e-9  # a number of cases that counts as zero
_WARM_START_FROM = 20  # rows for each class; a larger problem is first solved on a subsample


def transport_plan(gain: FloatArray, supply: FloatArray, shares: FloatArray) -> FloatArray:
    """Assign cases to classes in given proportions, so that the total gain is greatest.

    This is the method of successive shortest paths (Ahuja, Magnanti and Orlin 1993), on a graph
    whose nodes are the classes. Each case starts in its best class. Cases then move, at the least
    loss, from classes that have too many to classes that have too few.

    Parameters
    ----------
    gain : ndarray of shape (n_rows, n_classes)
        The gain from assigning one of a row's cases to each class.
    supply : ndarray of shape (n_rows,)
        How many cases each row stands for.
    shares : ndarray of shape (n_classes,)
        The proportion of the cases that each class must receive.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        How many of each row's cases go to each class.
    """
    plan, _ = _solve(gain, supply, shares)
    return plan.T


def _solve(
    gain: FloatArray, supply: FloatArray, shares: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the plan, of shape (n_classes, n_rows), and the dual variables ("prices").

    Throughout, every case is in a class that maximises its gain minus the class's price.
    """
    n_rows, n_classes = gain.shape
    if n_rows > _WARM_START_FROM * n_classes:
        _, prices = _solve(gain[::4], supply[::4], shares)  # these prices are nearly right
    else:
        prices = np.zeros(n_classes)
    plan = np.zeros((n_classes, n_rows))
    plan[(gain - prices).argmax(axis=1), np.arange(n_rows)] = supply
    excess = plan.sum(axis=1) - shares * supply.sum()

    # For each ordered pair of classes: the least loss from moving a case, and that case's row.
    least_loss = np.empty((n_classes, n_classes))
    cheapest_row = np.zeros((n_classes, n_classes), dtype=np.intp)
    changed_classes = list(range(n_classes))
    while excess.max() > _NEGLIGIBLE and excess.min() < -_NEGLIGIBLE:
        for c in changed_classes:
            members = np.flatnonzero(plan[c] > 0)
            if len(members):
                losses = gain[members, c, None] - gain[members]
                least_loss[c] = losses.min(axis=0)
                cheapest_row[c] = members[losses.argmin(axis=0)]
            else:
                least_loss[c] = np.inf
        path = _shortest_path(least_loss, prices, excess)
        _move_along(path, cheapest_row, plan, excess)
        changed_classes = path
    return plan, prices


def _shortest_path(least_loss: FloatArray, prices: FloatArray, excess: FloatArray) -> list[int]:
    """Find the cheapest path from a class with too many cases to a class with too few.

    This is Dijkstra's algorithm on the reduced costs. It updates `prices` in place.
    """
    distance = np.where(excess > _NEGLIGIBLE, 0, np.inf)
    previous = np.full(len(prices), -1)
    settled = np.zeros(len(prices), dtype=bool)
    while True:
        nearest = int(np.where(settled, np.inf, distance).argmin())
        if excess[nearest] < -_NEGLIGIBLE:
            break
        settled[nearest] = True
        reduced_costs = np.maximum(least_loss[nearest] - prices[nearest] + prices, 0)
        via_nearest = distance[nearest] + reduced_costs
        shorter = via_nearest < distance
        distance[shorter] = via_nearest[shorter]
        previous[shorter] = nearest
    prices -= np.minimum(distance, distance[nearest])

    path = [nearest]
    while previous[path[-1]] >= 0:
        path.append(int(previous[path[-1]]))
    return path[::-1]


def _move_along(
    path: list[int], cheapest_row: IntArray, plan: FloatArray, excess: FloatArray
) -> None:
    """Move as many cases as possible along a path of classes, updating `plan` and `excess`."""
    rows = cheapest_row[path[:-1], path[1:]]
    # Consecutive steps that move the same row are merged, so that it skips the classes between.
    starts_a_move = np.append(True, rows[1:] != rows[:-1])
    rows = rows[starts_a_move]
    stops = np.array(path)[np.append(starts_a_move, True)]
    sources, targets = stops[:-1], stops[1:]

    first, last = path[0], path[-1]
    amount = min(excess[first], -excess[last], plan[sources, rows].min())
    plan[sources, rows] -= amount
    plan[targets, rows] += amount
    excess[first] -= amount
    excess[last] += amount
