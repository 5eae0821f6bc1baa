import random

import pytest

from persona_test.replies.ordering import balanced_orders, shuffled


def shown(options, ordered=False):
    drawn = [shuffled(options, random.Random(seed), ordered=ordered) for seed in range(60)]
    return {tuple(order) for order in drawn + balanced_orders(options, ordered=ordered)}


@pytest.mark.parametrize("both", ["Both A and B", "Neither (a) nor (b)", "A und B", "Options 1 and 2", "both a and b"])
def test_an_option_that_names_letters_means_the_same_options_in_every_order(both):
    rest = (both, "None of the above")
    assert shown(("tea", "coffee", *rest)) == {("tea", "coffee", *rest), ("coffee", "tea", *rest)}


@pytest.mark.parametrize("last", ["All of the above", "None of these", "Ninguna de las anteriores", "以上都不是"])
@pytest.mark.parametrize("ordered", [False, True])
def test_all_of_the_above_stays_last_while_the_rest_move(last, ordered):
    orders = shown(("tea", "coffee", "juice", last), ordered)
    assert {order[-1] for order in orders} == {last}
    assert len(orders) == (2 if ordered else 6)


def test_nothing_crosses_an_option_that_points_upward():
    orders = shown(("tea", "coffee", "Both of the above", "juice", "milk"))
    assert len(orders) == 4 and {frozenset(order[:2]) for order in orders} == {frozenset(["tea", "coffee"])}


def test_options_keep_their_letters_where_their_order_matters():
    assert shown(("tea", "coffee", "A but not B")) == {("tea", "coffee", "A but not B")}


def test_each_free_option_comes_first_equally_often():
    orders = balanced_orders(["tea", "coffee", "juice", "All of the above"], ordered=False)
    assert sorted(order[0] for order in orders) == ["coffee", "juice", "tea"]


@pytest.mark.parametrize(
    "options", [("Below average", "Average", "Above average"), ("A cat", "A dog", "Plan A"), ("3", "1 or 2", "none")]
)
def test_other_options_move_freely(options):
    assert len(shown(options)) == 6
