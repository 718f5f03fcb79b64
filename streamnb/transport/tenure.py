"""Tenures, unique in the process, so that a new membership never passes for an old one."""

import itertools

_tenures = itertools.count(1)


def new_tenure() -> int:
    return next(_tenures)
