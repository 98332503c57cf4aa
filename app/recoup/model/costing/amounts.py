"""Dollar amounts, where None is an amount that cannot be known for want of a price."""


def dollars(micro_usd: int | None) -> str:
    """Exact: one call often costs less than a cent."""
    if micro_usd is None:
        return "no price"
    whole, fraction = divmod(micro_usd, 1_000_000)
    return f"${whole:,}.{fraction:06d}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
