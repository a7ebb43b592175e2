"""Labels as issue trackers export them."""

import pytest
from helpers import tagged_rows

from textclf_cli import DataError, train

ROWS = tagged_rows(60)


def as_tags(**more):
    return [row | {"label": [{"name": name, **more} for name in row["label"]]} for row in ROWS]


def test_tags_are_read_as_their_names():
    assert train(as_tags(id=7, color="d73a4a", default=False)).to_bytes() == train(ROWS).to_bytes()


@pytest.mark.parametrize("more", [{"score": 0.1}, {"value": "no"}])
def test_a_tag_that_may_not_apply_stops_the_run(more):
    with pytest.raises(DataError, match="a list that holds"):
        train(as_tags(**more))
