"""Small helpers for making random manifests."""

import random


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *choices):
        return self.choice(choices)

    def some(self, choices, least=1, most=2):
        return self.sample(choices, self.randint(least, min(most, len(choices))))

    def several(self, make, least=1, most=2):
        return [make() for _ in range(self.randint(least, most))]

    def maybe(self, probability, value):
        return value if self.chance(probability) else None


def given(mapping=(), **fields):
    """The fields that are not None."""
    return {key: value for key, value in dict(mapping, **fields).items() if value is not None}


def manifest(api_version, kind, name, namespace=None, metadata=(), **fields):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": given(metadata, name=name, namespace=namespace),
        **given(fields),
    }
