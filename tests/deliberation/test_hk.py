import pytest

from persona_test.core.errors import InputError
from persona_test.deliberation import hk_step
from persona_test.deliberation._opinion_model import PEOPLE, america_in_one_room


def test_the_step_worked_on_paper():
    moved = hk_step([0.2, 0.3, 0.4, 0.9], [2, 8, 5, 10], epsilon=0.15, alpha=0.5)
    assert moved == pytest.approx([0.24, 0.31, 0.4 - 0.4 / 13, 0.9])


def test_the_bound_is_inclusive_despite_rounding():
    assert 0.4 - 0.25 > 0.15
    assert hk_step([0.25, 0.4], [1, 1], epsilon=0.15, alpha=1) == pytest.approx([0.325, 0.325])
    assert hk_step([0.25, 0.400001], [1, 1], epsilon=0.15, alpha=1) == [0.25, 0.400001]


def test_no_quality_means_no_move():
    assert hk_step([0.2, 0.3, 0.9], [0, 0, 10], epsilon=0.2, alpha=1) == [0.2, 0.3, 0.9]
    assert hk_step([], [], epsilon=0.2, alpha=1) == []


@pytest.mark.parametrize(
    ("opinions", "quality", "epsilon", "alpha"),
    [
        ([0.1], [1, 2], 0, 0),
        ([7], [1], 0, 0),
        ([float("nan")], [1], 0, 0),
        ([0], [-1], 0, 0),
        ([0], [1], -1, 0),
        ([0], [1], 0, 2),
    ],
)
def test_bad_numbers_are_refused(opinions, quality, epsilon, alpha):
    with pytest.raises(InputError):
        hk_step(opinions, quality, epsilon=epsilon, alpha=alpha)


def test_the_human_figures_come_from_america_in_one_room(shared_data):
    found = america_in_one_room(shared_data / "america-in-one-room")
    assert (found.counts, round(found.frozen, 3)) == (PEOPLE.counts, PEOPLE.frozen)
    assert round(found.alignment, 3) == PEOPLE.alignment == 0.798
    assert [round(figure, 3) for figure in (found.mean, found.unmoved, 1 - found.mean)] == [0.199, 0.328, 0.801]
