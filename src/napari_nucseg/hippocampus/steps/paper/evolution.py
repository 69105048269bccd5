"""Differential evolution (Storn and Price 1997), for many independent problems at once.

SciPy's solves one problem a call. Here each atlas slice is a problem, and one NumPy step
advances them all.
"""

from collections.abc import Callable

import numpy as np

_CROSSOVER = 0.9


def evolve(
    cost: Callable[[np.ndarray], np.ndarray],
    population: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    generations: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize `cost` by DE/current-to-pbest/1/bin.

    Parameters
    ----------
    cost : callable
        From a (problems, members, parameters) array to a (problems, members) array.
    population : (problems, members, parameters) array
        Where to start.
    bounds : pair of arrays
        The lowest and the highest value of each parameter.

    Returns
    -------
    population, costs : arrays
        Each problem's members, the best first.
    """
    problems, members, _ = population.shape
    rows = np.arange(problems)[:, np.newaxis]
    population = np.clip(population, *bounds)
    costs = cost(population)
    for _ in range(generations):
        ranks = random.integers(max(1, members // 5), size=costs.shape)
        leader = population[rows, costs.argsort(axis=1)[rows, ranks]]
        first, second = population[rows, random.integers(members, size=(2, *costs.shape))]
        weight = random.uniform(0.4, 0.9, (problems, members, 1))
        step = weight * (leader - population + first - second)
        trial = np.clip(population + step * (random.random(step.shape) < _CROSSOVER), *bounds)
        trial_costs = cost(trial)
        better = trial_costs <= costs
        population[better], costs[better] = trial[better], trial_costs[better]
    order = costs.argsort(axis=1)
    return population[rows, order], costs[rows, order]
