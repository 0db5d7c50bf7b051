"""The sizes past which input is refused. Each is far above real use; docs/files.md lists them."""

from nearkin.errors import InputError

MAX_COLUMNS = 50_000  # gene expression tables have about 20,000
MAX_CLASSES = 50_000  # ImageNet-21k has about 22,000
MAX_CELLS = 4_000_000_000  # of a Parquet file, which can claim any number in a few bytes
MAX_SHEET_CELLS = 50_000_000  # a sheet is unpacked whole, empty cells included
MAX_LINE_CHARACTERS = 16_000_000

# Real tables pack about 5 to 1 and sparse ones 100 to 1; a bomb packs 1,000 to 1 or more.
MAX_PACKING_RATIO = 300
ALWAYS_UNPACKED_BYTES = 256_000_000


def check_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"it has more {things} than the limit of {limit:,}")


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed):
        raise InputError(
            f"it unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit. "
            "If it is a real table, give it as plain CSV"
        )
