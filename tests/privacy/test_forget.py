import json
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from importing import counts, imported, lines, table
from support import monetary, orders, revenue

from regulars import RegularsError, Shop

ID, OLD_ID, EMAIL, NAME, ORDER = "ZQ7731", "ZQ0042", "zelda.quill@example.org", "Zelda Quill", "QX900"
TRACES = (ID, OLD_ID, EMAIL, NAME, ORDER)
SETTINGS = f"""\
# My own words.
lines_per_shard = 60

[recommend]
method = "best-sellers"   # fast

[forecasts]
enabled = false

[customers]
# {NAME} opened a second account.
merge = {{ "{OLD_ID}" = "{ID}", "C28" = "C29" }}
exclude = ["staff@example.com"]
"""
HERS = [
    (ID, f"{ORDER}1", 3, "mug", 1, 2.0),
    (ID, f"{ORDER}2", 9, "tent", 2, 50.0),
    (OLD_ID, f"{ORDER}3", 1, "mug", 1, 2.0),
]
OTHERS = [(f"C{n % 30}", f"N{n}", n, ("mug", "tent", "rope")[n % 3], 1, 3.0 + n) for n in range(90)]
KILLED = """
import os, sys
from regulars import Shop
from regulars.store import folder; from regulars.store.database import erasure, manifest
owner = {"block": erasure, "_sweep": folder.ShopFolder, "finish_sweep": manifest.Manifest}[sys.argv[2]]
def die(first, *_):  # but not in the sweep with which a turn begins
    if sys.argv[2] != "_sweep" or first.manifest.unswept():
        os._exit(9)
setattr(owner, sys.argv[2], die)
Shop(sys.argv[1]).forget(sys.argv[3])
"""


def with_contacts(*rows):
    emails = [EMAIL.title() if row[0] == ID else row[0] and f"{row[0]}@example.com" for row in rows]
    names = [NAME if row[0] in (ID, OLD_ID) else row[0] and f"Person {row[0]}" for row in rows]
    return orders(*rows, email=emails, customer_name=names)


def import_everything(shop):
    people = {"customer_id": [ID, "C1"], "product_id": ["mug", "rope"]}
    cancelled = with_contacts((ID, f"{ORDER}4", 5, "mug", 1, 2.0)).with_columns(status=pl.lit("cancelled"))
    return [
        shop.import_(orders((None, f"{ORDER}1", 3, "mug", 1, 2.0), OTHERS[0])),
        shop.import_(with_contacts(*HERS, *OTHERS)),
        shop.import_(pl.DataFrame(people | {"event": ["view", "view"]}), kind="events"),
        shop.import_(pl.DataFrame(people | {"rating": [4, 5]}), kind="ratings"),
        imported(shop, f"Email,Name,Club\n{EMAIL},{NAME},gold\nc1@example.com,P,tin\n", kind="customers"),
        imported(shop, f"Order ID,Returned\n{ORDER}1,yes\nN5,yes\n", "returns.csv"),
        shop.import_(orders((None, f"{ORDER}2", 20, "tent", -1, 50.0), ("C2", "N2", 21, "rope", -1, 5.0))),
        shop.import_(cancelled),
        shop.import_(
            with_contacts((ID, f"{ORDER}2", 9, "tent", 3, 50.0), ("C4", "N4", 4, "tent", 2, 7.0), OTHERS[-1])
        ),
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("full") / "shop")
    shop.path.mkdir()
    (shop.path / "regulars.toml").write_text(SETTINGS)
    import_everything(shop)
    shop.set_tag("friends", f"customer_id IN ('{ID}', 'C1')", description=f"{NAME} and others")
    shop.set_audience("close", f"friends OR email = '{EMAIL}'")
    shop.export_audience("close", shop.path.parent / "mailing.csv", products=0)
    return shop.path


@pytest.fixture
def full(original, shop):
    shutil.copytree(original, shop.path)
    return shop


def decoded(path):
    if path.suffix == ".parquet":  # with the dictionaries, which may hold values that no row uses
        stored = pq.read_table(path, read_dictionary=pq.read_schema(path).names)
        chunks = [chunk for column in stored.columns for chunk in column.chunks]
        return str([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in chunks])
    if path.suffix == ".npy":
        return str(np.load(path).tolist())
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            return "\n".join(database.iterdump())
    return ""


def traces(shop, words=TRACES):
    files = {path: path.read_bytes().decode("latin-1") for path in shop.path.rglob("*") if path.is_file()}
    texts = {path: (raw + decoded(path)).lower() for path, raw in files.items()}
    return {(path.name, word) for path, text in texts.items() for word in words if word.lower() in text}


def figures(shop):
    others = shop.customers().filter(pl.col("customer_id") != ID)
    return others.select("customer_id", "recency", "frequency", "monetary", "email", "club").rows()


def test_no_trace_is_left_and_others_are_unchanged(full):
    full.report()
    full.build()
    (full.path / ".report.html.a1b2c3d4").write_text(NAME)
    (scratch := full.path / "scratch" / ("0" * 32)).mkdir(parents=True)
    (scratch / "in-use").write_text(ID)
    watcher, before, total, hers = Shop(full.path), figures(full), revenue(full), monetary(full)[ID]
    assert watcher.customer(ID) and full.status()["shards"] > 1
    assert {word for _, word in traces(full)} == set(TRACES)
    with closing(sqlite3.connect(full.path / "regulars.db")) as other:  # keeps the log from being deleted
        other.execute("SELECT * FROM tags").fetchall()
        full.set_audience("hers", f"customer_name = '{NAME}'")
        assert "totals will fall" in str(full.forget(EMAIL.upper()))
        assert traces(full) == set()
    for shop in (full, watcher):
        with pytest.raises(RegularsError, match="no customer"):
            shop.customer(ID)
    assert (figures(full), revenue(full)) == (before, total - hers)
    assert full.customers(audience="close")["customer_id"].to_list() == ["C1"]
    assert full.exports()["recipients"].to_list() == [1]
    settings = (full.path / "regulars.toml").read_text()
    assert tomllib.loads(settings)["customers"] == {"merge": {"C28": "C29"}, "exclude": ["staff@example.com"]}
    assert settings.startswith(SETTINGS.partition(f"# {NAME}")[0])
    full.report()
    assert traces(full) == set()


def test_neither_imports_nor_undo_bring_them_back(full):
    before, first = figures(full), full.accounts()
    full.forget(OLD_ID)
    full.undo()
    assert ID not in monetary(full)
    while full.accounts():
        full.undo()
    again = import_everything(full)
    assert [counts(account)["forgotten customer"] for account in again] == [1, 3, 1, 1, 1, 1, 1, 1, 1]
    assert [account.files[0].rows for account in again] == [account.files[0].rows for account in first]
    assert figures(full) == before
    assert traces(full) == set()
    assert full.forget(ID).already


def test_new_ids_continuation_rows_and_unusable_rows_stay_out(shop):
    shop.forget(EMAIL.upper(), even_if_unknown=True)
    export = f"""Order,Date,Customer ID,Email,Product,Qty,Price
{ORDER}1,2024-01-05,{ID},{EMAIL.title()},mug,1,2
{ORDER}1,,,,tent,1,9
{ORDER}2,2099-01-05,{ID},,mug,1,2
{ORDER}1,2024-01-09,,,mug,-1,2
{ORDER}3,2024-01-06,0,{EMAIL},mug,1,2
N1,2024-01-06,0,,mug,1,2
N2,2024-01-07,C1,,mug,1,2
"""
    assert counts(imported(shop, export)) == {"sale": 2, "forgotten customer": 5}
    for kind, header, row in [("events", "event", "view"), ("ratings", "rating", 5), ("customers", "x", 1)]:
        account = imported(shop, f"email,product_id,{header}\n{EMAIL},mug,{row}\n", kind=kind)
        assert counts(account) == {"forgotten customer": 1}
    assert traces(shop) == set()


@pytest.mark.parametrize("step", ["block", "_sweep", "finish_sweep"])
def test_a_killed_forget_is_all_or_nothing(full, step):
    before = monetary(full)
    assert subprocess.run([sys.executable, "-c", KILLED, full.path, step, ID]).returncode == 9
    if step == "block":
        assert monetary(Shop(full.path)) == before
        full.forget(ID)
    Shop(full.path).imports()
    assert traces(full) == set()
    assert monetary(full) == {id: spent for id, spent in before.items() if id != ID}


def test_a_shared_name_email_or_order_number_does_not_take_another_customer(shop):
    rows = [("A1", "7", 0, "mug", 1, 2.0), ("B2", "7", 40, "mug", 2, 2.0), (None, "7", 80, "mug", 1, 2.0)]
    export = orders(*rows, email=[EMAIL, EMAIL, None], customer_name=[NAME, NAME, None])
    shop.import_(export)
    imported(shop, "Order ID,Returned\n7,yes\n", "returns.csv")
    with pytest.raises(RegularsError, match="A1, B2"):
        shop.forget(EMAIL)
    assert "also that of B2" in str(shop.forget("A1"))
    assert counts(shop.import_(export)) == {"sale": 2, "forgotten customer": 1}
    assert (lines(shop, "customer_id"), table(shop, "returns", "order_id")) == (["B2", None], [("7",)])


def test_a_copy_under_an_earlier_key_goes_too(shop):
    shop.import_(orders((OLD_ID, *HERS[0][1:]), OTHERS[0], customer_name=[NAME, "Other"]))
    imported(shop, with_contacts(HERS[0]).write_csv(), f"{ID}.csv")
    shop.forget(ID)
    assert traces(shop) == set()


def test_only_conditions_on_the_customer_change(shop):
    shop.import_(orders(("12", "1", 0, "12", 1, 2.0), ("13", "2", 0, "12", 1, 2.0)))
    (shop.path / "regulars.toml").write_text("[customers]\nexclude = [12, 99]\n")
    shop.set_audience("some", "bought('12') AND customer_id NOT IN ('12') AND '12' <> customer_id")
    shop.forget(12)
    assert shop.audiences().filter(audience="some")["expression"].item().count("'12'") == 1
    assert shop.customers(audience="some").height == 1
    assert shop.settings().customers.exclude == ["99"]


def test_the_only_customer_and_a_typo(run, shop):
    shop.import_(with_contacts(*HERS[:2]))
    code, _, error = run("forget", "ZQ7732")
    assert code == 2 and "--even-if-unknown" in error
    assert "order lines: 2" in run("forget", ID)[1]
    assert run("forget", ID)[:2] == (0, f"{ID} is already forgotten.\n")
    assert "no sales yet" in run("customers")[2]
    shop.import_(orders(OTHERS[0]))
    assert monetary(shop) == {"C0": 3.0}


def test_customer_data_gives_all_that_forget_removes(run, full, tmp_path):
    data = full.customer_data(EMAIL)
    assert data.items() >= {"customer_id": ID, **full.customer(ID)}.items()
    assert "close" in data["audiences"]
    flags = [(line["amount"], line["replaced"], line["void"]) for line in data["order_lines"]]
    assert {(100, True, False), (150, False, False), (2, False, True), (-50, False, False)} <= set(flags)
    assert run("customer", ID, "--output", "her.json")[0] == 0
    printed = json.loads(run("customer", ID, "--format", "json")[1])
    assert printed == json.loads((tmp_path / "her.json").read_text())
    tables = ("order_lines", "contacts", "attributes", "events", "ratings", "returns", "set_aside", "exports")
    assert full.forget(ID).removed == {name: len(printed[name]) for name in tables}
    with pytest.raises(RegularsError, match="holds nothing"):
        full.customer_data(ID)


def test_customer_data_needs_no_portrait(shop):
    imported(shop, f"customer_id,product_id,event\n{ID},mug,view\n", kind="events")
    assert [event["product_id"] for event in shop.customer_data(ID)["events"]] == ["mug"]


def test_an_old_list_does_not_override_an_opt_out(shop):
    shop.import_(orders(OTHERS[0]))
    for name, answer in [("A", "no"), ("A", "yes"), ("A", "no"), ("B", "yes")]:
        imported(shop, f"customer_id,name,accepts_marketing\nC0,{name},{answer}\n", kind="customers")
    assert shop.customers().select("customer_name", "accepts_marketing").row(0) == ("B", False)


def test_orders_under_only_their_phone_go_too_unless_it_is_shared(shop):
    phone, shared = "+4915112345678", "+4915187654321"
    people = [(EMAIL, phone), (None, phone), (EMAIL, shared), ("b@example.org", shared), (None, shared)]
    emails, phones = zip(*people, strict=True)
    rows = orders(*((None, str(n), n, "mug", 1, 2.0) for n in range(5)), email=emails, tel=phones)
    export = rows.drop("customer_id").rename({"tel": "Phone"})
    shop.import_(export)
    assert shop.customer_data(EMAIL)["known_as"] == [phone, EMAIL]
    shop.forget(EMAIL)
    assert traces(shop, [phone, EMAIL]) == set()
    assert counts(shop.import_(export))["forgotten customer"] == 3
    assert monetary(shop) == {shared: 2, "b@example.org": 2}


def test_a_column_of_phone_models_names_no_customer(shop):
    shop.import_(orders(HERS[0], (None, "9", 9, "case", 1, 2.0), phone=["Pixel 8", "iPhone 12"]))
    assert list(monetary(shop)) == [ID]


def test_a_phone_is_stored_only_as_a_hash_and_stays_out_before_it_was_ever_a_key(shop):
    phone, columns = "+4915112345678", {"map": {"phone": "tel"}}
    shop.import_(orders(HERS[0], OTHERS[0], tel=[phone, None]), **columns)
    assert traces(shop, [phone]) == set()
    shop.forget(ID)
    later = orders((None, "9", 9, "mug", 1, 2.0), OTHERS[1], tel=[phone, None])
    assert counts(shop.import_(later, **columns)) == {"sale": 1, "forgotten customer": 1}


def test_the_references_of_their_payments_go(shop):
    header = "id,Created date (UTC),Amount,Amount Refunded,Currency,Status,Customer Email,Description\n"
    rows = [
        "ch_3Zelda0001,2024-01-05 10:00:00,30.00,0.00,eur,Paid,zq84@example.org,zq84@example.org",
        "ch_3Other0002,2024-01-06 10:00:00,20.00,0.00,eur,Paid,bo@example.org,",
    ]
    imported(shop, header + "\n".join(rows))
    shop.forget("zq84@example.org")
    assert traces(shop, ["zq84", "ch_3Zelda0001"]) == set()
    assert traces(shop, ["ch_3Other0002"])
    assert revenue(shop) == 20


def test_a_form_from_before_does_not_write_them_into_the_settings(shop):
    shop.import_(
        orders(("ann@shop.example", "1", 0, "mug", 1, 2.0), ("bob@shop.example", "2", 1, "mug", 1, 2.0))
    )
    shop.forget("ann@shop.example")
    shop.change_settings(
        {"customers.exclude": ["Ann@shop.example", "staff"], "customers.merge": {"a": "ann@shop.example"}}
    )
    assert (shop.settings().customers.exclude, shop.settings().customers.merge) == (["staff"], {})
