"""Keeping each query's most similar candidates."""

from .arrays import Floats, Indices
from .jit import compiled


@compiled
def keep_nearest(
    products: Floats, queries: Indices, candidates: Indices, best: Floats, found: Indices
) -> None:
    """Insert each query's `products` into its descending row of `best`. It never finds itself."""
    last = best.shape[1] - 1
    for row, query in enumerate(queries):
        values, indices, least = best[query], found[query], best[query, last]
        for column in range(len(candidates)):
            value = products[row, column]
            if value > least and candidates[column] != query:
                place = last
                while place and values[place - 1] < value:
                    values[place], indices[place] = values[place - 1], indices[place - 1]
                    place -= 1
                values[place], indices[place] = value, candidates[column]
                least = values[last]
