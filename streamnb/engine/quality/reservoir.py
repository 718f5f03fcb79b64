"""A random sample of a stream, in fixed memory. The same stream gives the same sample."""

import random
from typing import Generic, TypeVar

T = TypeVar("T")


class Reservoir(Generic[T]):
    def __init__(self, size: int) -> None:
        self.items: list[T] = []
        self.offered = 0
        self._size, self._random = size, random.Random(0)

    def offer(self, item: T) -> None:
        self.offered += 1
        if len(self.items) < self._size:
            self.items.append(item)
        elif (place := int(self._random.random() * self.offered)) < self._size:
            self.items[place] = item
