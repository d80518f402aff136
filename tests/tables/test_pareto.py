import random

from rfreport.tables.pareto import on_front, unbeaten


def test_the_front_is_that_of_brute_force():
    chance = random.Random(0)
    for _ in range(300):
        pairs = [(chance.randrange(8), chance.randrange(8)) for _ in range(chance.randrange(15))]
        beaten = [any(it != own and it[0] <= own[0] and it[1] >= own[1] for it in pairs) for own in pairs]
        assert on_front(pairs) == [not it for it in beaten]


def test_a_field_is_beaten_only_on_every_axis():
    chance = random.Random(1)
    for _ in range(300):
        offers = [(chance.randrange(5), tuple(chance.choices(range(4), k=3))) for _ in range(chance.randrange(25))]
        merits = [(-cost, *field) for cost, field in offers]
        beaten = [any(it != own and all(a >= b for a, b in zip(it, own)) for it in merits) for own in merits]
        assert unbeaten(offers) == [not it for it in beaten]
