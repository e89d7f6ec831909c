"""What the golden files of version 2 hold. The files never change, so neither may this.

Each function changes one graph in place, and yields all its items once for each run.
"""

from tests.golden.samples import GoldenBrand, GoldenProduct


def prices():
    """Snapshots that share a brand, over enough runs to bring checkpoints and full directories."""
    acme = GoldenBrand("Acme")
    items = [
        {"url": f"u{n}", "brand": acme, "tags": list("abcdefgh"), "price": 0} for n in range(6)
    ]
    for run in range(1, 301):
        item = items[run % len(items)]
        item["price"] += run
        item["text"] = f"The price of this item was last changed in run {run}, to {item['price']}."
        if run % 7 == 0:
            item["tags"][3:4] = [str(run)]
        if run % 11 == 0:
            del item["text"]
        if run % 100 == 0:
            items.append({"url": f"new{run}", "brand": acme, "tags": list("abcdefgh"), "price": 0})
        yield items


def linked():
    """Products whose brand lists them, and an item that only reaches them."""
    acme = GoldenBrand("Acme")
    acme.products = []
    items = [GoldenProduct("catalogue", 0, [acme])]
    for run in range(4):
        for number in range(3):
            acme.products.append(GoldenProduct(f"u{run}-{number}", run, acme))
        acme.products[run].price += 10
        yield items + acme.products


HISTORIES = {"history-prices.gx": prices, "history-linked.gx": linked}
