"""`--id`: the last record of an id wins, so corrections are just another file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.sources import Lineage


def winners(ids: list[str | None], lineage: Lineage) -> NDArray[np.int64]:
    """For each row, the row whose label and weight it takes, or -1 if it is superseded.

    A copy follows the winner of its id if it was made from the same text.
    """
    originals = lineage.originals.tolist()
    sources = lineage.hashes.tolist()
    last: dict[Any, int] = {id: row for row, id in enumerate(ids) if id is not None and originals[row]}
    result = [last.get(id, row) for row, id in enumerate(ids)]
    for row, winner in enumerate(result):
        if winner != row and (originals[row] or sources[row] != sources[winner]):
            result[row] = -1
    return np.array(result, np.int64)
