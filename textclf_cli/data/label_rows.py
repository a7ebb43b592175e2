from textclf_cli.core.csr import Csr
from textclf_cli.data.strata import strata


class LabelRows(Csr):
    """Only until the callers have moved to Csr."""

    strata = strata

    @classmethod
    def of(cls, sizes, ids):  # type: ignore
        return cls.from_sizes(sizes, ids.astype("int32"))

    def take(self, rows):  # type: ignore
        taken = super().take(rows)
        return LabelRows(taken.starts, taken.ids)

    def __iter__(self):  # type: ignore
        return iter((self.starts, self.ids))
