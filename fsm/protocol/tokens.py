"""How much a model read and wrote."""

from collections.abc import Iterable

from attrs import frozen

from fsm.errors import InputError

MOST_TOKENS = 10**15
CHARACTERS_PER_TOKEN = 4
CACHED_PER_TOKEN = 10  # about what providers charge: ten tokens from the cache for the price of one
_COUNTS = ("input", "cached", "output")


@frozen(kw_only=True)
class Tokens:
    """`input` is what the model read afresh, and `cached` what it read from the provider's cache. Neither holds the
    other. `output` includes its reasoning. `estimated`: some of it was counted from characters, and is too low.
    """

    input: int = 0
    cached: int = 0
    output: int = 0
    estimated: bool = False

    def __attrs_post_init__(self) -> None:
        for name in _COUNTS:
            if type(count := getattr(self, name)) is not int or not 0 <= count <= MOST_TOKENS:
                raise InputError(f"tokens: {name}: must be a whole number from 0 up")

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            input=min(self.input + other.input, MOST_TOKENS),
            cached=min(self.cached + other.cached, MOST_TOKENS),
            output=min(self.output + other.output, MOST_TOKENS),
            estimated=self.estimated or other.estimated,
        )

    def __bool__(self) -> bool:
        return bool(self.input or self.cached or self.output)

    def since(self, earlier: "Tokens") -> "Tokens":
        """Of two running totals. One that has fallen was started again."""
        more = {name: getattr(self, name) - getattr(earlier, name) for name in _COUNTS}
        return self if min(more.values()) < 0 else Tokens(**more)

    @property
    def budgeted(self) -> int:
        return self.input + self.cached // CACHED_PER_TOKEN + self.output


def estimate(characters_in: int, characters_out: int) -> Tokens:
    """For a worker that reports nothing. Whatever else it read, such as files, cannot be seen."""
    read, written = (-(-count // CHARACTERS_PER_TOKEN) for count in (characters_in, characters_out))
    return Tokens(input=read, output=written, estimated=True)


def sums(counts: Iterable[tuple[str, Tokens | None]]) -> dict[str, Tokens]:
    """By name, in the order in which the names first come. Names with no tokens are left out."""
    found: dict[str, Tokens] = {}
    for name, tokens in counts:
        if tokens:
            found[str(name)] = found.get(name, Tokens()) + tokens
    return found
