"""The dashboard knows the importer's questions by their wording, so these are the importer's own messages."""

import pytest

from regulars import RegularsError
from regulars.web.dashboard.messages import question_in, without_commands

HEADER = "customer,order,date,sku,qty,price"
SALE = "a,1,2024-01-31,mug,1"


@pytest.mark.parametrize(
    ("content", "given", "options", "meanings"),
    [
        (f"{HEADER}\na,1,01/02/2024,mug,1,3", {}, ["date_order"], []),
        (f"{HEADER}\na,1,24/02/12,mug,1,3\nb,2,24/02/13,mug,1,3", {}, ["date_order"], []),
        (f"{HEADER}\n{SALE},1.234".replace(",", "\t"), {}, ["decimal"], []),
        (f"{HEADER}\n{SALE},3 kr", {"shop_currency": "EUR"}, ["currency"], []),
        (f"{HEADER},currency\n{SALE},3,AED", {"shop_currency": "EUR"}, ["rate"], []),
        (f"{HEADER},currency\n{SALE},3,EUR", {"after": f"{HEADER}\n{SALE},3"}, ["shop_currency"], []),
        ("\x00\x01\x02" * 50, {}, ["encoding"], []),
        ("customer,sku,qty,price\na,mug,1,3", {"kind": "orders"}, [], []),
        (
            f"customer,order,date,sku,Amount\n{SALE}",
            {},
            [],
            [("line_total", "Amount"), ("quantity", "Amount")],
        ),
    ],
    ids=["day", "year", "decimal", "sign", "rate", "shop currency", "encoding", "no date", "amount"],
)
def test_each_question_gets_its_control_and_loses_its_options(
    shop, tmp_path, content, given, options, meanings
):
    file = tmp_path / "file.csv"
    if earlier := given.pop("after", None):
        file.write_text(earlier)
        shop.import_(file)
    file.write_text(content)
    with pytest.raises(RegularsError, match="--") as refused:
        shop.import_(file, **given)
    question = question_in(str(refused.value))
    assert (question.options, question.meanings) == (options, meanings)
    assert "--" not in without_commands(str(refused.value))
