"""The Spark engine against the local one, on a standalone master with two workers, one of which is killed.

python benchmarks/spark.py ORDERS.csv
"""

import sys
import tempfile
from pathlib import Path

from common import seconds, show
from spark_cluster import assert_same_results, build_losing_a_worker, running_cluster

from regulars import Shop


def steps(shop):
    return {
        "import, s": seconds(lambda: shop.import_(sys.argv[1])),
        "build, s": seconds(shop.build),
        "all lists, s": seconds(lambda: sum(part.height for part in shop.recommend_all())),
    }


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    local = Shop(folder / "local")
    rows = [{"engine": "local", **steps(local), "shards": local.status()["shards"]}]
    with running_cluster(folder) as (cluster, session):
        eighth = local.imports()["rows"].item() // 8 + 1
        shop = Shop(folder / "spark", engine=session, settings={"lines_per_shard": eighth})
        rows.append({"engine": "Spark", **steps(shop), "shards": shop.status()["shards"]})
        assert_same_results(local, shop)
        assert build_losing_a_worker(shop, cluster)
        assert_same_results(local, shop)
    show("The results are equal, also after a worker was killed in mid-build", rows, decimals=1)
