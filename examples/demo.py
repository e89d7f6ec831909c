"""Export a graph, import it again, and compare its size with other formats.

python examples/demo.py               # a made-up shop
python examples/demo.py feed.jsonl    # your own data
"""

import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import attrs

import graphexport as gx
from graphexport.formats import OptionError, read_value


@attrs.define(eq=False)
class Brand:
    name: str
    products: list["Product"] = attrs.field(factory=list, repr=False)


@attrs.define(eq=False)
class Product:
    url: str
    name: str
    price: Decimal
    fetched_at: datetime
    brand: Brand


def make_shop(size: int = 2000) -> list[Product]:
    """Products share their brands, and each brand points back at its products."""
    chance = random.Random(1)
    brands = [Brand(name) for name in ("Alder", "Birch & Co", "Cedar", "Damson", "Elm Works")]
    looks = ["Blue", "Copper", "Enamel", "Folding", "Large", "Oak", "Small", "Steel"]
    things = ["bowl", "chair", "kettle", "lamp", "mug", "pan", "shelf", "tray"]
    start = datetime(2025, 3, 1, tzinfo=UTC)
    products = []
    for number in range(size):
        name = f"{chance.choice(looks)} {chance.choice(things)}"
        product = Product(
            url=f"https://shop.example/{name.lower().replace(' ', '-')}-{number}",
            name=name,
            price=Decimal(f"{chance.randint(4, 120)}.99"),
            fetched_at=start + timedelta(seconds=number),
            brand=chance.choice(brands),
        )
        product.brand.products.append(product)
        products.append(product)
    return products


def show_shop(path: Path) -> None:
    products = make_shop()
    gx.dump(products, path)
    print(f"Exported {len(products):,} attrs items to {path.stat().st_size:,} bytes.")

    loaded = gx.load(path, types=[Product])
    first = loaded[0]
    print(f"Imported them again. The first is {first.name!r} by {first.brand.name}.")
    print(f"  Brand objects, shared among them: {len({id(p.brand) for p in loaded})}")
    print(f"  Its brand leads back to it:       {first.brand.products[0] is first}")
    print(f"\n{gx.compare(products)}")


def show_file(source: str, path: Path) -> None:
    value = read_value(source)
    gx.dump(value, path)
    print(f"{source}: {Path(source).stat().st_size:,} bytes; as .gx: {path.stat().st_size:,}.")
    print(f"\n{gx.compare(value)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        try:
            if len(sys.argv) > 1:
                show_file(sys.argv[1], Path(folder, "demo.gx"))
            else:
                show_shop(Path(folder, "demo.gx"))
        except (gx.GraphExportError, OptionError, OSError) as error:
            sys.exit(f"Error: {error}")
