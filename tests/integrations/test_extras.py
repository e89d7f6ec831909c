"""Without a crawler's library, its integration says what to install, and the rest works."""

SCRIPT = """
import importlib, sys
sys.modules.update(dict.fromkeys(["scrapy", "itemadapter", "qcrawl", "pyspider", "dask", "fsspec"]))
import graphexport.integrations.databases
for name in ("scrapy", "qcrawl", "dask", "pyspider"):
    try:
        importlib.import_module(f"graphexport.integrations.{name}")
    except ImportError as error:
        print(str(error).rpartition(": ")[2])
"""


def test_a_missing_library_names_its_install_command(python, tmp_path):
    assert python(tmp_path, "-c", SCRIPT).stdout.decode().splitlines() == [
        "pip install Scrapy",
        "pip install qcrawl",
        'pip install "dask[bag]" fsspec',
        "pip install --no-deps pyspider six",
    ]
