import random

from rfreport.tables.pareto import on_front


def test_the_front_is_that_of_brute_force():
    chance = random.Random(0)
    for _ in range(300):
        pairs = [(chance.randrange(8), chance.randrange(8)) for _ in range(chance.randrange(15))]
        beaten = [any(it != own and it[0] <= own[0] and it[1] >= own[1] for it in pairs) for own in pairs]
        assert on_front(pairs) == [not it for it in beaten]
