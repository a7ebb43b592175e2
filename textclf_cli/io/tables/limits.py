"""How far a packed file may unpack. A few kilobytes can otherwise stand for more than any memory holds."""

ALLOWANCE = 512 << 20
GREATEST_RATIO = 100


def unpacked_limit(packed_size: int) -> int:
    return ALLOWANCE + GREATEST_RATIO * packed_size


def over_the_limit(what: str) -> str:
    return f"{what} unpacks past the limit of {ALLOWANCE >> 20} MiB plus {GREATEST_RATIO} times its own size"
