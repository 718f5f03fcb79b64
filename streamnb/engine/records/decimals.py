"""Decimals as Avro, Protobuf and Kafka Connect send them: a whole number's bytes, and a scale."""

from decimal import Decimal

_MAX_BYTES = 64
_MAX_SCALE = 150  # about as many digits as those bytes hold


def decimal_number(unscaled: bytes, scale: int) -> int | float | str:
    """Its digits as text if a float would round them, as two ids must not become one.

    Raises `ValueError` if it is out of all proportion.
    """
    if len(unscaled) > _MAX_BYTES or type(scale) is not int or abs(scale) > _MAX_SCALE:
        raise ValueError("the decimal is too long")
    exact = Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")
    if exact == int(exact):
        return int(exact)
    return float(exact) if Decimal(repr(float(exact))) == exact else f"{exact:f}".rstrip("0")
