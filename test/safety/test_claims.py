from ros_ppo.safety.claims import Bid, Claim


def claim(name, started, now=0.0):
    return Claim(Bid(name=name, identity=name, started=started), now)


def talk(claims, start, end):
    for tick in range(round(10 * start), round(10 * end)):
        for each in claims:
            each.update(tick / 10, others=True, patient=True)
            for other in claims:
                other.hear(each.bid.model_copy(), tick / 10)
        assert sum(each.bid.holds for each in claims) <= 1
    return [each.bid.name for each in claims if each.bid.holds]


def test_of_two_that_start_together_one_wins():
    assert talk([claim("b", 5.0), claim("a", 5.0)], 0, 3) == ["a"]


def test_the_holder_keeps_it_from_a_newcomer_whose_clock_is_behind():
    first, second = claim("first", 100.0), claim("second", 1.0, now=3.0)
    talk([first], 0, 3)
    assert talk([second, first], 3, 6) == ["first"] and second.rival(6.0).name == "first"


def test_the_rival_is_the_holder_and_not_another_newcomer():
    first, second, third = claim("first", 1.0), claim("second", 2.0, 3.0), claim("third", 3.0, 3.0)
    talk([first], 0, 3)
    talk([first, second, third], 3, 4)
    assert third.rival(4.0).name == "first"


def test_a_newcomer_that_is_slow_to_discover_the_holder_never_counts_as_settled():
    first, late = claim("first", 1.0), claim("late", 2.0, now=5.0)
    talk([first], 0, 7)
    assert talk([late], 5, 7) == ["late"] and not late.bid.settled
    assert talk([first, late], 7, 12) == ["first"]
    assert first.bid.settled and late.rival(12.0).settled and not late.bid.settled


def test_a_silent_holder_loses_it_and_does_not_take_it_back():
    first, second = claim("first", 1.0), claim("second", 2.0)
    talk([first, second], 0, 3)
    assert talk([second], 3, 4) == [] and talk([second], 4, 5) == ["second"]
    assert talk([first, second], 5, 8) == ["second"]
