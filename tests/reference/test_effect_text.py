import pytest

from regulars.reference.effect_text import EffectText
from regulars.reference.money_text import Money


@pytest.mark.parametrize(
    ("text", "figures", "said"),
    [
        (EffectText.of_counts(), (-35, -202, 69), ("35 fewer", "202 fewer to 69 more")),
        (EffectText.of_counts(), (-35, -50, -10), ("35 fewer", "10 to 50 fewer")),
        (EffectText.of_counts(), (-0.2, -0.4, 1200), ("0 more", "0 to 1,200 more")),
        (EffectText.of_totals(Money("EUR")), (1234, -56.7, 9876), ("€1,230 more", "€57 less to €9,880 more")),
        (
            EffectText.of_rates(),
            (0.02, 0.001, 0.04),
            ("2.0 points higher", "0.1 points to 4.0 points higher"),
        ),
    ],
)
def test_each_figure_has_its_direction_in_words(text, figures, said):
    effect, low, high = figures
    assert (text(effect), text.between(low, high)) == said
