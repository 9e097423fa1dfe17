"""Breaks a shop at random, and checks that it is whole afterwards or says how to recover.

    python benchmarks/breaking.py [kills] [disks] [races] [damage] [--times N] [--seed N]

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
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from common import seconds, show

from regulars import RegularsError, Shop
from regulars.cli import main
from regulars.demo import generate_shop

FORMAT_1 = Path(__file__).parents[1] / "tests" / "store" / "format-1.zip"
QUICK = 'lines_per_shard = {}\n[recommend]\nmethod = "most-bought"\n[forecasts]\nenabled = false\n'
PATIENCE = 180
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["__main__", "regulars.shop", "regulars.pipeline.builder", "regulars.ingest.importer", "pyarrow"]
)


def post(path):
    line = {"product_id": "P1", "unit_price": 12345}
    order = {"customer_id": "C1", "ordered_at": "2025-10-01T10:00", "lines": [line]}
    Shop(path).post_orders({**order, "order_id": f"web-{number}"} for number in range(300))


def _child(arguments, shop, streams, largest_file):
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY), descriptor)
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if arguments != ["post"]:
        main([*map(str, arguments), "--shop", str(shop)])
    try:
        post(shop)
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
        is_explained = self.code == 2 and any(message in self.said for message in messages)
        assert (self.code == 0 or is_explained) and "Traceback" not in self.said, (
            self.code,
            self.said[-900:],
        )
        return self


def state(path):
    shop = Shop(path)
    spent = shop.customers().select("customer_id", pl.col("monetary").round(2)).rows()
    return spent, round(shop.sales()["net_revenue"].sum(), 2), shop.exports()["recipients"].unique().to_list()


def rebuilt_state(path):
    Shop(path).build()
    return state(path)


def copied(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(source, target)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Bench:
    """Two exports, and shops that hold the first."""

    def __init__(self, root, seed):
        self.root, self.chance, self.path = root, random.Random(seed), root / "shop"
        orders = generate_shop(800, seed=seed, events=False).orders
        is_early = pl.col("ordered_at") < pl.col("ordered_at").median()
        self.first, self.second = root / "first.csv", root / "second.csv"
        orders.filter(is_early).write_csv(self.first)
        orders.remove(is_early).write_csv(self.second)
        whole, pieces = self.made("whole", QUICK.format(2000)), self.made("pieces", QUICK.format(1000))
        self.jobs = {
            "import": (whole, "import", self.second),
            "import in pieces": (pieces, "import", self.second),
            "build": (whole, "build"),
            "forget": (pieces, "forget", orders.filter(is_early)["customer_id"].drop_nulls()[0]),
            "export": (whole, "audiences", "export", "all", "--output", root / "disk" / "all.csv"),
            "posting": (whole, "post"),
        }
        (root / "disk").mkdir()

    def made(self, name, settings):
        shop = Shop(self.root / name)
        shop.path.mkdir()
        (shop.path / "regulars.toml").write_text(settings)
        shop.import_(self.first)
        shop.set_audience("all", "frequency > 0")
        shop.build()
        return shop.path

    def rehearsal(self, name):
        """The states before and after a job, its seconds, and the bytes of the shop."""
        base, *arguments = self.jobs[name]
        took = min(
            seconds(lambda: Command(copied(base, self.path), *arguments).ends_well()) for _ in range(2)
        )
        return state(base), rebuilt_state(self.path), took, bytes_in(self.path)

    def recovers(self, path, arguments, before, after):
        """The shop is as before or as after, and running the job again finishes it and leaves nothing behind."""
        found = state(path)
        assert found in (before, after), "neither as before nor as after"
        Command(path, *arguments).ends_well()
        assert rebuilt_state(path) == after, "running it again gave other totals"
        assert len(list(path.glob("imports/*"))) == Shop(path).imports().height, "an unlisted import is left"
        assert not list(path.glob("scratch/*/*")), "scratch files are left"
        return "as before" if found == before else "as after"


def kills(bench, times):
    for name in ("import", "import in pieces", "build", "forget"):
        (base, *arguments), (before, after, took, _) = bench.jobs[name], bench.rehearsal(name)

        def trial(base=base, arguments=arguments, before=before, after=after, took=took):
            while Command(copied(base, bench.path), *arguments).wait(bench.chance.uniform(0, took)).code == 0:
                pass  # it finished first
            return bench.recovers(bench.path, arguments, before, after)

        yield from [(f"kill {name}", trial)] * times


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
    with small_disk(disk) as is_mounted:
        for name, (base, *arguments) in bench.jobs.items():
            before, after, _, size = bench.rehearsal(name)

            def trial(base=base, arguments=arguments, before=before, after=after, size=size):
                path, room = copied(base, disk / "shop"), int(2000 * (size / 1000) ** bench.chance.random())
                if is_mounted:
                    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
                try:
                    command = Command(path, *arguments, largest_file=None if is_mounted else room)
                    command.ends_well("no room" if is_mounted else "room")
                finally:
                    (disk / "filler").unlink(missing_ok=True)
                bench.recovers(path, arguments, before, after)
                return "said so" if command.code else "had room"

            yield from [(f"{'full disk' if is_mounted else 'file limit'}: {name}", trial)] * times


def races(bench, times):
    path, (whole, *importing), forgetting = bench.path, bench.jobs["import"], bench.jobs["forget"][1:]
    only_first, both, took, _ = bench.rehearsal("import")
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

    for trial in (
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
    parser.add_argument("--seed", type=int, default=0)
    options, counts = parser.parse_args(), Counter()
    logging.getLogger("regulars").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.seed)
        for part in options.parts:
            for name, trial in parts[part](bench, options.times):
                try:
                    counts[name, trial()] += 1
                except (AssertionError, RegularsError) as fault:
                    counts[name, "FAULT"] += 1
                    print(f"{name}: {fault!r}", flush=True)
    show(
        "Outcomes", [{"trial": name, "outcome": how, "times": n} for (name, how), n in sorted(counts.items())]
    )
    sys.exit(any(how == "FAULT" for _, how in counts))
