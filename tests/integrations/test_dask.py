"""Bags, on a real cluster of two worker processes, and on local schedulers for the details."""

import dataclasses
import gzip
import io
import lzma
import os
from functools import partial
from pathlib import Path

import dask
import dask.bag
import fsspec
import pytest
from distributed import Client, LocalCluster
from fsspec.implementations.local import LocalFileSystem

import graphexport as gx
from graphexport.integrations.dask import read_bag, write_bag


@dataclasses.dataclass(eq=False)
class Product:
    number: int
    brand: dict
    variants: list


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=60, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


@pytest.fixture(autouse=True)
def locally():
    with dask.config.set(scheduler="sync"):
        yield


def write_shop(path, count):
    brand = {"name": "Acme"}
    with gx.open(path, "w") as out:
        for number in range(count):
            product = Product(number, brand, [])
            product.variants.append({"of": product})
            out.write(product)
    return path


def write_runs(path, *runs):
    for items in runs:
        with gx.open(path, "a", key="id") as out:
            out.write_all(items)
    return path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def numbers(count=40, partitions=4):
    return dask.bag.from_sequence(range(count), npartitions=partitions)


def survey(products):
    products = list(products)
    whole = all(product.variants[0]["of"] is product for product in products)
    return [(len(products), whole, len({id(product.brand) for product in products}), os.getpid())]


def test_identity_reaches_across_a_partition(on_cluster, tmp_path):
    path = write_shop(tmp_path / "shop.gx", 8192 * 4 + 5)
    bag = read_bag(path, types=[Product], partition_items=8192)
    counts, whole, brands, pids = zip(*bag.map_partitions(survey).compute(), strict=True)
    assert (counts, set(whole), set(brands)) == ((8192,) * 4 + (5,), {True}, {1})
    assert len(set(pids) - {os.getpid()}) == 2


def test_a_round_trip_on_the_cluster(on_cluster, tmp_path):
    bag = read_bag(write_shop(tmp_path / "shop.gx", 9000), unknown="record", partition_items=1)
    paths = write_bag(bag.filter(lambda product: product.number % 2), tmp_path / "odd")
    assert names(tmp_path / "odd") == [f"part-0000{number}.gx" for number in range(3)]
    assert paths == [str(tmp_path / "odd" / name) for name in names(tmp_path / "odd")]
    for options in ({"types": Product}, {"unknown": "record"}):
        bag = read_bag(tmp_path / "odd", **options)
        # The cluster pickles a list's members one by one, so each partition goes as one member.
        partitions = bag.map_partitions(lambda items: [list(items)]).compute()
        products = [product for partition in partitions for product in partition]
        assert [product.number for product in products] == list(range(1, 9000, 2))
        assert survey(products)[0][1:3] == (True, 3)


def test_cyclic_dicts_reach_the_client(on_cluster, tmp_path):
    items = [{"id": number, "links": []} for number in range(3)]
    for item in items:
        item["links"].append(item)
    loaded = read_bag(write_runs(tmp_path / "a.gx", items)).compute()
    assert [item["id"] for item in loaded if item["links"][0] is item] == [0, 1, 2]


def fail_once(flag, how, number):
    """Fails in the second page of a partition, when some of its draft is written."""
    if number == 15_000 and not flag.exists():
        flag.touch()
        if how == "kill":
            os._exit(1)
        raise RuntimeError("the first attempt fails")
    return number


def test_a_failed_job_leaves_the_old_parts(on_cluster, tmp_path):
    write_bag(numbers(), tmp_path / "out")
    bag = numbers(20_000, 2).map(partial(fail_once, tmp_path / "flag", "raise"))
    with pytest.raises(RuntimeError, match="first attempt"):
        write_bag(bag, tmp_path / "out", overwrite=True)
    assert read_bag(tmp_path / "out").compute() == list(range(40))


@pytest.mark.parametrize("how", ["raise", "kill"])
def test_a_retried_task_leaves_no_duplicates(on_cluster, tmp_path, how):
    bag = numbers(20_000, 2).map(partial(fail_once, tmp_path / "flag", how))
    write_bag(bag, tmp_path / "out", retries=1)
    assert (tmp_path / "flag").exists()
    assert names(tmp_path / "out") == ["part-00000.gx", "part-00001.gx"]
    assert read_bag(tmp_path / "out").compute() == list(range(20_000))


def test_a_bad_item_is_named_and_leaves_no_file(tmp_path):
    bag = numbers().map(lambda number: {"a": object() if number == 13 else number})
    with pytest.raises(gx.ExportError, match=r"part-00001\.gx: at \[3\]\.a"):
        write_bag(bag, tmp_path / "out")
    assert names(tmp_path / "out") == []


def test_a_commit_that_stops_halfway_is_noticed_and_can_be_retried(cluster, tmp_path, monkeypatch):
    folder, move, drafts = tmp_path / "out", LocalFileSystem.mv, []

    def move_until_the_third(fs, draft, path):
        drafts.append(draft)
        if len(drafts) == 3:
            raise OSError("the storage is away")
        move(fs, draft, path)

    monkeypatch.setattr(LocalFileSystem, "mv", move_until_the_third)
    job = write_bag(numbers(), folder, compute=False)
    commit, keys = job.dask[job.key]
    written = list(dask.get(dict(job.dask), keys))
    with pytest.raises(OSError, match="away"):
        commit(written)
    for url in (folder, folder / "*.gx"):
        with pytest.raises(gx.FormatError, match="was stopped"):
            read_bag(url)
    assert [Path(path).name for path in commit(written)] == names(folder)
    assert read_bag(folder).compute() == list(range(40))


def test_parts_are_replaced_only_on_request_and_even_from_themselves(tmp_path):
    folder = tmp_path / "a [1]"
    write_bag(numbers(), folder)
    (folder / "notes.txt").touch()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_bag(numbers(), folder)
    write_bag(read_bag(folder).map(str).repartition(npartitions=2), folder, overwrite=True)
    assert names(folder) == ["notes.txt", "part-00000.gx", "part-00001.gx"]
    assert read_bag(folder).compute() == list(map(str, range(40)))


@pytest.mark.parametrize("run", [None, 1, 2])
def test_keys_resolve_as_in_the_plain_reader(tmp_path, run):
    versions = [(range(10_000), 1), (range(0, 10_000, 3), 2), (range(4096), 3), (range(5), 3)]
    runs = ([{"id": n, "version": version} for n in ids] for ids, version in versions)
    path = write_runs(tmp_path / "a.gx", *runs)
    bag = read_bag(path, run=run, partition_items=1)
    assert bag.npartitions > 2
    with gx.open(path, run=run) as items:
        assert bag.compute() == list(items)


@pytest.mark.filterwarnings("error")
def test_a_tuple_is_written_as_one_snapshot(tmp_path):
    items = [{"id": number} for number in range(3000)]
    for item in items:
        item["all"] = items
    gx.dump(items, tmp_path / "a.gx")
    (path,) = write_bag(read_bag(tmp_path / "a.gx").filter(bool).map_partitions(tuple), tmp_path)
    loaded = gx.load(path)
    assert loaded[0]["all"][-1] is loaded[-1]


def test_written_parts_take_a_key(tmp_path):
    (path,) = write_bag(numbers(6, 1).map(lambda n: {"id": n % 3, "n": n}), tmp_path, key="id")
    with gx.open(path) as items:
        assert (len(items), items.get(1)) == (3, {"id": 1, "n": 4})


def test_partitions_end_by_items_or_by_bytes(tmp_path):
    with gx.open(tmp_path / "a.gx", "w") as out:
        out.write_all(os.urandom(10) for _ in range(12 * 4096))
    bounds = [{}, {"partition_items": 5 * 4096}, {"partition_bytes": 60_000}]
    assert [read_bag(tmp_path, **bound).npartitions for bound in bounds] == [2, 3, 6]


def test_partitions_of_a_slow_crawl_end_by_bytes(tmp_path):
    with gx.open(tmp_path / "a.gx", "w") as out:
        for _ in range(24):
            out.write(os.urandom(1 << 20))
            out.flush()
    assert max(read_bag(tmp_path).map_partitions(lambda items: [len(items)]).compute()) <= 9


def test_back_linked_items_are_read_in_parts(on_cluster, tmp_path):
    for markup in 0, 1:
        brand = {"products": []}
        with gx.open(tmp_path / "shop.gx", "a", key="number") as out:
            for number in range(10_000):
                brand["products"].append({"number": number, "price": markup * (number == 7)})
                brand["products"][-1]["brand"] = brand
                out.write(brand["products"][-1])

    def check(products):
        listed = products[0]["brand"]["products"]
        is_linked = all(listed[product["number"]] is product for product in products)
        return [(len(products), len(listed), listed[7]["price"], is_linked)]

    bag = read_bag(tmp_path / "shop.gx", partition_items=1)
    counts, *facts = zip(*bag.map_partitions(check).compute(), strict=True)
    assert (len(counts), sum(counts)) == (3, 10_000)
    assert list(map(set, facts)) == [{10_000}, {1}, {True}]


def test_many_files_of_each_kind(tmp_path):
    gx.dump([1, 2], tmp_path / "batch-2.gx")
    gx.dump({"id": 3}, tmp_path / "batch-10.gx")
    write_runs(tmp_path / "batch-11.gx", [])
    (tmp_path / "more.gx.gz").write_bytes(gzip.compress(gx.dumps([4])))
    assert read_bag(tmp_path).compute() == [1, 2, {"id": 3}]
    urls = [tmp_path / "more.gx.gz", f"file://{tmp_path}/batch-1?.gx"]
    assert read_bag(urls).compute() == [4, {"id": 3}]
    assert read_bag(tmp_path / "batch-11.gx").compute() == []
    with pytest.raises(FileNotFoundError, match=r"no \.gx file matches"):
        read_bag(tmp_path / "*.json")


def test_another_file_system(tmp_path):
    url = f"memory://{tmp_path.name}"
    try:
        write_bag(numbers(), url, scheduler="threads")
        assert read_bag(url).compute(scheduler="threads") == list(range(40))
    finally:
        fsspec.filesystem("memory").rm(url, recursive=True)


def test_a_bag_stays_with_the_file_that_it_was_planned_on(tmp_path):
    path = write_runs(tmp_path / "a.gx", [{"id": 1, "a": 1}])
    bag = read_bag(path)
    write_runs(path, [{"id": 1, "a": 2}])
    assert bag.compute() == [{"id": 1, "a": 1}]
    path.unlink()
    write_runs(path, [{"id": 1, "a": 3}])
    with pytest.raises(gx.FormatError, match=r"a\.gx: at byte"):
        bag.compute()


def test_damage_and_unknown_classes_name_the_file(tmp_path):
    path = write_shop(tmp_path / "shop.gx", 5000)
    with pytest.raises(gx.ClassError, match=r"shop\.gx: .*Product"):
        read_bag(path).compute()
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(gx.FormatError, match=r"shop\.gx: .*4,096 items are intact"):
        read_bag(path, types=[Product])
    assert read_bag(path, types=[Product], partial=True).count().compute() == 4096


def test_a_glob_passes_over_drafts(tmp_path):
    for name in ("part-0.gx", f".part-0.gx.{'0' * 32}.tmp", "part-0.gx.partial"):
        gx.dump([name], tmp_path / name)
    (tmp_path / "folder").mkdir()
    assert read_bag(tmp_path / "*").compute(scheduler="sync") == ["part-0.gx"]
    assert read_bag(tmp_path / "*.partial").compute(scheduler="sync") == ["part-0.gx.partial"]


def test_a_damaged_second_stream_is_an_error(tmp_path):
    with gx.open(run := io.BytesIO(), "w") as out:
        out.write(1)
    stream = lzma.compress(run.getvalue())
    (tmp_path / "a.gx.xz").write_bytes(stream + b"?" + stream[1:])
    with pytest.raises(gx.FormatError, match=r"a\.gx\.xz: damaged"):
        read_bag(tmp_path / "a.gx.xz")


def test_a_url_that_pathlib_has_spoilt_is_no_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="memory:// URL"):
        write_bag(dask.bag.from_sequence([1]), Path("memory://out"), scheduler="sync")
    assert not list(tmp_path.iterdir())
