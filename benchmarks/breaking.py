"""Breaks a shop at random, and checks that it is whole afterwards or says how to recover.

    python benchmarks/breaking.py [kills] [disks] [races] [damage] [--only PATTERN] [--times N] [--seed N]

Commands are ended with SIGKILL. The store and the mailer are the tests' stand-ins, on loopback.
The disk is a small tmpfs where mounting is allowed; elsewhere a limit on the size of files stands in for it.
"""

import argparse
import logging
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import polars as pl
from common import seconds, show

from regulars import RegularsError, Shop
from regulars.cli import main
from regulars.demo import generate_shop
from regulars.store.database.storefront import compaction
from regulars.store.database.storefront.journal import Journal

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from stand_ins.mailers import WebhookReceiver  # noqa: E402
from stand_ins.stores import Store  # noqa: E402
from stand_ins.woocommerce import WooCommerceStore  # noqa: E402

FORMAT_1, FORMAT_2 = (TESTS / "store" / f"format-{version}.zip" for version in (1, 2))
QUICK = 'lines_per_shard = {}\n[recommend]\nmethod = "most-bought"\n[forecasts]\nenabled = false\n'
PATIENCE = 180
PROCESSES = multiprocessing.get_context("forkserver")
_PRELOADED = "shop pipeline.builder ingest.importer sync.running backup.taking backup.restoring"
PROCESSES.set_forkserver_preload(
    ["__main__", "pyarrow", *(f"regulars.{name}" for name in _PRELOADED.split())]
)


def post(path):
    line = {"product_id": "P1", "unit_price": 12345}
    order = {"customer_id": "C1", "ordered_at": "2025-10-01T10:00", "lines": [line]}
    Shop(path).post_orders({**order, "order_id": f"web-{number}"} for number in range(300))


def compact(path):
    folder = Shop(path)._folder
    compaction.compact(folder.manifest, folder.settings().serve)


WITHOUT_A_COMMAND = {"post": post, "compact": compact}


def _child(arguments, shop, streams, largest_file):
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY), descriptor)
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if arguments[0] not in WITHOUT_A_COMMAND:
        main([*map(str, arguments), "--shop", str(shop)])
    try:
        WITHOUT_A_COMMAND[arguments[0]](shop)
    except RegularsError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


class Command:
    """A command in a process of its own, which has its libraries loaded from the start."""

    def __init__(self, shop, *arguments, largest_file=None):
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("out", "err")]
        for stream in self._streams:
            stream.touch()
        self.process = PROCESSES.Process(
            target=_child, args=(list(arguments), shop, self._streams, largest_file)
        )
        self.process.start()

    def wait(self, patience=PATIENCE):
        self.process.join(patience)
        self.process.kill()
        self.process.join()
        self.code = self.process.exitcode
        self.out, self.said = (stream.read_text(errors="replace") for stream in self._streams)
        self._folder.cleanup()
        return self

    def ends_well(self, *messages):
        """It succeeds, or it stops with one of these messages."""
        self.wait()
        is_explained = self.code in (1, 2) and any(message in self.said + self.out for message in messages)
        assert (self.code == 0 or is_explained) and "Traceback" not in self.said, (
            self.code,
            self.said[-900:],
        )
        return self


def state(path):
    shop = Shop(path)
    spent = shop.customers().select("customer_id", pl.col("monetary").round(2)).rows()
    revenue, views = (
        round(shop.sales()["net_revenue"].sum(), 2),
        Journal(shop._folder.manifest).events(["view"]),
    )
    return spent, revenue, shop.exports()["recipients"].unique().to_list(), views.height


def rebuilt_state(path):
    Shop(path).build()
    return state(path)


def copied(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(source, target)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Job:
    """A command, and the shop that it starts from."""

    def __init__(self, base, *arguments):
        self.base, self.arguments, self.took = base, arguments, None

    def prepared(self, path):
        return copied(self.base, path)

    def rehearse(self, path):
        """Notes the states before and after, the seconds, and the bytes of the shop."""
        if self.took is None:
            self.before = state(copied(self.base, path))
            self.took = min(seconds(partial(self._run, self.prepared(path))) for _ in range(2))
            self.after, self.size = rebuilt_state(path), bytes_in(path)
        return self

    def recovers(self, path):
        """The shop is as before or as after, and running the job again finishes it and leaves nothing behind."""
        found = state(path)
        assert found in (self.before, self.after), "neither as before nor as after"
        self._run(path)
        assert rebuilt_state(path) == self.after, "running it again gave other totals"
        assert len(list(path.glob("imports/*"))) == Shop(path).imports().height, "an unlisted import is left"
        assert not list(path.glob("scratch/*/*")), "scratch files are left"

    def _run(self, path):
        Command(path, *self.arguments).ends_well()


class Campaign(Job):
    """Everyone who was chosen gets one mail."""

    def __init__(self, base, mailer):
        super().__init__(base, "campaigns", "run", "news", "--yes")
        self.mailer = mailer
        Shop(base).connect(mailer.kind, **mailer.credentials)
        Shop(base).set_campaign("news", audience="all", destination=mailer.kind, schedule="manual", on=True)

    def prepared(self, path):
        self.mailer.start([], {})
        self.mailer.seen.clear()
        return super().prepared(path)

    def recovers(self, path):
        super().recovers(path)
        recorded = Shop(path)._folder.manifest.column("SELECT COUNT(*) FROM recipients WHERE NOT held_out")[0]
        mailed = [email for _, email, _ in self.mailer.mails]
        assert len(mailed) == len(set(mailed)) == recorded > 100, (
            f"{len(mailed)} mails for {recorded} recipients"
        )


class Backup(Job):
    """The file is whole, or is not there."""

    def __init__(self, base, file):
        super().__init__(base, "backup", file)
        self.file = file

    def prepared(self, path):
        self.file.unlink(missing_ok=True)
        return super().prepared(path)

    def restored_state(self):
        with tempfile.TemporaryDirectory() as folder:
            Shop(folder).restore(self.file)
            return state(folder)

    def recovers(self, path):
        assert not self.file.exists() or self.restored_state() == self.before, "the backup is not whole"
        super().recovers(path)
        assert not list(self.file.parent.glob(f".{self.file.name}*")), "an unfinished file is left"


class Restore(Job):
    """The shop is whole, or is not there."""

    def __init__(self, base):
        super().__init__(base, "restore", Shop(base).backup(base.parent))

    def prepared(self, path):
        shutil.rmtree(path, ignore_errors=True)
        return path

    def recovers(self, path):
        if not (path / "regulars.db").exists():
            self._run(path)
        assert state(path) == self.before, "the restored shop differs"


class Bench:
    """Two exports, and shops that hold the first."""

    def __init__(self, root, seed, store, mailer):
        self.root, self.chance, self.path = root, random.Random(seed), root / "shop"
        orders = generate_shop(800, seed=seed, events=False).orders
        is_early = pl.col("ordered_at") < pl.col("ordered_at").median()
        self.first, self.second = root / "first.csv", root / "second.csv"
        orders.filter(is_early).write_csv(self.first)
        orders.remove(is_early).write_csv(self.second)
        whole, pieces = self.made("whole", QUICK.format(2000)), self.made("pieces", QUICK.format(1000))
        (disk := root / "disk").mkdir()
        self.jobs = {
            "import": Job(whole, "import", self.second),
            "import in pieces": Job(pieces, "import", self.second),
            "build": Job(whole, "build"),
            "forget": Job(pieces, "forget", orders.filter(is_early)["customer_id"].drop_nulls()[0]),
            "export": Job(whole, "audiences", "export", "all", "--output", disk / "all.csv"),
            "posting": Job(whole, "post"),
            "sync": Job(self.synced(store), "sync"),
            "campaign": Campaign(copied(whole, root / "mailing"), mailer),
            "compaction": Job(self.with_views(copied(whole, root / "viewed")), "compact"),
            "migration": Job(self.of_format_2(), "imports"),
            "backup": Backup(whole, disk / "backup.zip"),
            "restore": Restore(whole),
        }

    def made(self, name, settings):
        shop = Shop(self.root / name)
        shop.path.mkdir()
        (shop.path / "regulars.toml").write_text(settings)
        shop.import_(self.first)
        shop.set_audience("all", "frequency > 0")
        shop.build()
        return shop.path

    def synced(self, service):
        """The next sync finds changes, and then merges the shop's syncs into one import."""
        shop = Shop(self.root / "synced")
        shop.connect(service.kind, **service.credentials)
        (shop.path / "regulars.toml").write_text(QUICK.format(2000))
        for _ in range(3):
            shop.sync()
            service.store.wait(hours=1)
            service.store.place()
            service.store.change()
        assert shop.imports().height == 3
        return shop.path

    def with_views(self, path):
        view = {"event": "view", "product_id": "P1"}
        with patch.object(compaction, "FOLD_AT", 10**6):
            Shop(path).post_events({**view, "id": str(number)} for number in range(8_000))
        return path

    def of_format_2(self):
        shutil.unpack_archive(FORMAT_2, self.root / "old")
        (self.root / "old" / "shop" / "regulars.toml").write_text(QUICK.format(2000))
        return self.root / "old" / "shop"


def kills(bench, times):
    def trial(job):
        took, code = job.rehearse(bench.path).took, 0
        while code == 0:  # it finished first
            code = Command(job.prepared(bench.path), *job.arguments).wait(bench.chance.uniform(0, took)).code
        assert code == -signal.SIGKILL, f"it ended with {code}"
        job.recovers(bench.path)
        return "whole"

    for name, job in bench.jobs.items():
        yield from [(f"kill {name}", partial(trial, job))] * times


@contextmanager
def small_disk(path):
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", path], capture_output=True)
    try:
        yield mounted.returncode == 0
    finally:
        if mounted.returncode == 0:
            subprocess.run(["umount", "--lazy", path], check=True)


def disks(bench, times):
    disk = bench.root / "disk"

    def trial(job):
        room = int(2000 * (job.rehearse(bench.path).size / 1000) ** bench.chance.random())
        path = job.prepared(disk / "shop")
        if is_mounted:
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
        try:
            command = Command(path, *job.arguments, largest_file=None if is_mounted else room)
            command.ends_well("no room" if is_mounted else "room")
        finally:
            (disk / "filler").unlink(missing_ok=True)
        job.recovers(path)
        return "said so" if command.code else "had room"

    with small_disk(disk) as is_mounted:
        for name, job in bench.jobs.items():
            yield from [
                (f"{'full disk' if is_mounted else 'file limit'}: {name}", partial(trial, job))
            ] * times


def races(bench, times):
    path, jobs = bench.path, bench.jobs
    job, forgetting = jobs["import"].rehearse(path), jobs["forget"].arguments
    whole, importing, only_first, both, took = job.base, job.arguments, job.before, job.after, job.took
    Shop(copied(whole, path)).undo()
    Shop(path).import_(bench.second)
    only_second = state(path)

    def together(*commands, may_say=()):
        started = []
        for arguments in bench.chance.sample(commands, len(commands)):
            started.append(Command(path, *arguments))
            time.sleep(bench.chance.choice([0, bench.chance.uniform(0, took)]))
        codes = [command.ends_well(*may_say).code for command in started]
        return "one said why it stopped" if any(codes) else "all succeeded"

    def first_imports():
        shutil.rmtree(path)
        outcome = together(["import", bench.first], importing, ["imports"], may_say=["There is no shop"])
        shutil.copy(whole / "regulars.toml", path)
        assert state(path) == both
        return outcome

    def undo_and_import():
        copied(whole, path)
        outcome = together(["undo"], importing, may_say=["Nothing was undone"])
        assert state(path) in ((only_first, only_second) if outcome == "all succeeded" else (both,))
        return outcome

    def two_undos():
        copied(whole, path)
        assert together(["undo"], ["undo"], may_say=["no import to undo"]) != "all succeeded"
        return "one was refused"

    def forget_and_import():
        copied(whole, path)
        outcome = together(forgetting, importing, may_say=["Import them again"])
        assert forgetting[1] not in dict(state(path)[0])
        return outcome

    def readers_and_sweeps():
        copied(whole, path)
        readers = ["customers"], ["recommend", "--all"], ["sales"]
        return together(forgetting, ["build"], *readers, may_say=["try again"])

    def migrations():
        shutil.rmtree(path)
        shutil.unpack_archive(FORMAT_1, path.parent)
        (path / "regulars.toml").write_text(QUICK.format(2000))
        outcome = together(["imports"], ["keys"], ["imports"])
        assert state(path)[1] == 29_935.45
        return outcome

    def twice(name):
        job = jobs[name].rehearse(path)
        job.prepared(path)
        outcome = together(job.arguments, job.arguments, ["build"])
        assert state(path) == job.after
        job.recovers(path)
        return outcome

    def two_syncs():
        return twice("sync")

    def two_campaign_runs():
        return twice("campaign")

    def campaign_and_forget():
        mailer = jobs["campaign"].mailer
        email = Shop(jobs["campaign"].prepared(path)).customer(forgetting[1])["basic"]["email"]
        outcome = together(jobs["campaign"].arguments, forgetting, may_say=["ry again"])
        assert email not in mailer.lists["regulars_news"], "the mailer still has them"
        assert email.encode() not in (path / "regulars.db").read_bytes(), "the database still has them"
        return outcome

    def compaction_and_posting():
        jobs["compaction"].prepared(path)
        outcome = together(["compact"], ["post"], ["compact"], ["build"])
        assert rebuilt_state(path)[1:] == (jobs["posting"].rehearse(bench.root / "other").after[1], [], 8_000)
        return outcome

    def backup_beside(name):
        job, backup = jobs[name].rehearse(path), jobs["backup"]
        job.prepared(path)
        outcome = together(job.arguments, backup.arguments)
        assert backup.restored_state() in (job.before, job.after), "the backup is of no moment"
        return outcome

    for name in ("import", "forget", "sync", "compaction", "posting", "migration"):
        yield from [(f"backup beside {name}", partial(backup_beside, name))] * times
    for trial in (
        two_syncs,
        two_campaign_runs,
        campaign_and_forget,
        compaction_and_posting,
        first_imports,
        undo_and_import,
        two_undos,
        forget_and_import,
        readers_and_sweeps,
        migrations,
    ):
        yield from [(trial.__name__.replace("_", " "), trial)] * times


def spoil(path, manner, chance):
    content = bytearray(path.read_bytes())
    if manner == "delete":
        return path.unlink()
    if manner == "flip":
        # Most of a small database is unused.
        for at in chance.choices([at for at, byte in enumerate(content) if byte], k=3):
            content[at] ^= 1 << chance.randrange(8)
    cut = chance.choice([0, chance.randrange(len(content))])
    return path.write_bytes({"truncate": content[:cut], "zero": bytes(len(content))}.get(manner, content))


def damage(bench, times):
    path, base = bench.path, bench.made("ranked", "lines_per_shard = 2000\n")
    post(base)
    Shop(base).import_(bench.second)
    for _ in range(2):
        Shop(base).build()
    latest = Shop(base)._folder.latest_build().path.name
    views = [["customers"], ["sales"], ["recommend", "--customer", "C1"], ["audiences"]]
    expected = [Command(base, *view, "--format", "csv").ends_well().out for view in views]

    def complaint(*, building):
        commands = [["build"]] * building + [[*view, "--format", "csv"] for view in views]
        for arguments, output in zip(commands, [None] * building + expected, strict=True):
            command = Command(path, *arguments).ends_well(
                "is damaged", "is missing", "newer version", ".toml"
            )
            if command.code:
                return command.said
            assert output in (None, command.out), f"{arguments[0]} silently gave another result"
        return None

    def trial(pattern, manner):
        copied(base, path)
        spoil(file := bench.chance.choice(sorted(path.glob(pattern))), manner, bench.chance)
        said = complaint(building=not pattern.startswith("builds"))
        if said is None:
            return "same results"
        assert file.name in said or "newer version" in said, said
        if "`regulars build`" in said:
            Command(path, "build").ends_well()
        elif number := re.search(r"until import (\d)", said):
            exports = [bench.first, bench.second][int(number[1]) - 1 :]
            for arguments in [["undo"]] * len(exports) + [["import", export] for export in exports]:
                Command(path, *arguments).ends_well()
        elif "delete it" in said:
            file.unlink()
        else:
            Command(path, "import", bench.second).ends_well("regulars.", "newer version")
            assert len(list(path.glob("imports/*"))) >= 2, "imports were swept away"
            shutil.copy(base / file.name, path)
        assert complaint(building=False) is None, "the remedy did not work"
        return "named, and the remedy worked"

    kinds = {
        "an import's file": "imports/*/*.parquet",
        **{f"a build's .{end}": f"builds/{latest}/**/*.{end}" for end in ("parquet", "arrow", "npy")},
        **{name: name for name in ("regulars.db", "regulars.toml")},
    }
    for name, pattern in kinds.items():
        for manner in (["truncate", "delete", "zero", "flip", "flip"] * times)[:times]:
            yield f"damage {name}", lambda pattern=pattern, manner=manner: trial(pattern, manner)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kills, disks, races, damage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--times", type=int, default=25, help="of each kind of trial")
    parser.add_argument("--only", default="", help="the trials whose name matches this")
    parser.add_argument("--seed", type=int, default=0)
    options, counts = parser.parse_args(), Counter()
    logging.getLogger("regulars").setLevel(logging.ERROR)
    store, mailer = WooCommerceStore(Store(options.seed)), WebhookReceiver([], {})
    with tempfile.TemporaryDirectory() as folder, store, mailer:
        bench = Bench(Path(folder), options.seed, store, mailer)
        for part in options.parts:
            for name, trial in parts[part](bench, options.times):
                if not re.search(options.only, name):
                    continue
                try:
                    counts[name, trial()] += 1
                except (AssertionError, RegularsError) as fault:
                    counts[name, "FAULT"] += 1
                    print(f"{name}: {fault!r}", flush=True)
    show(
        "Outcomes", [{"trial": name, "outcome": how, "times": n} for (name, how), n in sorted(counts.items())]
    )
    sys.exit(any(how == "FAULT" for _, how in counts))
