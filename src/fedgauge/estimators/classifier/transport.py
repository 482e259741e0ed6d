"""Optimal transport from many cases to a few classes."""

import numpy as np

from fedgauge.records import FloatArray

_NEGLIGIBLE = 1e-9  # cases


def transport_plan(gain: FloatArray, supply: FloatArray, shares: FloatArray) -> FloatArray:
    """Assign cases to classes in the given shares, so that the total gain is greatest.

    This is the method of successive shortest paths (Ahuja, Magnanti and Orlin 1993),
    on the graph of classes alone. It is exact.

    Parameters
    ----------
    gain : ndarray of shape (n_rows, n_classes)
    supply : ndarray of shape (n_rows,)
        How many cases each row stands for.
    shares : ndarray of shape (n_classes,)

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        How many of each row's cases go to each class.
    """
    return _solve(gain, supply, shares)[0].T


def _solve(gain: FloatArray, supply: FloatArray, shares: FloatArray) -> tuple[FloatArray, ...]:
    """The plan by class, and prices under which every case is in a class that it likes best."""
    n, classes = gain.shape
    many = n > 20 * classes  # then a quarter of the cases gives prices that are nearly right
    prices = _solve(gain[::4], supply[::4], shares)[1] if many else np.zeros(classes)
    plan = np.zeros((classes, n))
    plan[(gain - prices).argmax(axis=1), np.arange(n)] = supply
    excess = plan.sum(axis=1) - shares * supply.sum()
    # The least gain that is lost by moving a case from one class to another, and that case.
    loss, mover = np.empty((classes, classes)), np.zeros((classes, classes), dtype=np.intp)
    changed = list(range(classes))
    while excess.max() > _NEGLIGIBLE and excess.min() < -_NEGLIGIBLE:
        for c in changed:
            members, loss[c] = np.flatnonzero(plan[c] > 0), np.inf
            if len(members):
                losses = gain[members, c, None] - gain[members]
                loss[c], mover[c] = losses.min(axis=0), members[losses.argmin(axis=0)]
        changed = _shortest_path(loss, prices, excess)
        cases = mover[changed[:-1], changed[1:]]
        direct = np.append(True, cases[1:] != cases[:-1])  # no case stops on its way
        stops, cases = np.array(changed)[np.append(direct, True)], cases[direct]
        sources, targets = stops[:-1], stops[1:]
        amount = min(excess[changed[0]], -excess[changed[-1]], plan[sources, cases].min())
        plan[sources, cases] -= amount
        plan[targets, cases] += amount
        excess[[changed[0], changed[-1]]] += [-amount, amount]
    return plan, prices


def _shortest_path(loss: FloatArray, prices: FloatArray, excess: FloatArray) -> list[int]:
    """Dijkstra's, from the classes with too many cases to one with too few. Updates `prices`."""
    distance = np.where(excess > _NEGLIGIBLE, 0, np.inf)
    previous, settled = np.full(len(prices), -1), np.zeros(len(prices), dtype=bool)
    while excess[c := int(np.where(settled, np.inf, distance).argmin())] >= -_NEGLIGIBLE:
        settled[c] = True
        through = distance[c] + np.maximum(loss[c] - prices[c] + prices, 0)
        shorter = through < distance
        distance[shorter], previous[shorter] = through[shorter], c
    prices -= np.minimum(distance, distance[c])
    path = [c]
    while previous[path[-1]] >= 0:
        path.append(int(previous[path[-1]]))
    return path[::-1]
