"""A made-up clothes shop on WooCommerce: sizes and colours, several countries, and mostly single orders."""

from datetime import timedelta
from decimal import Decimal

from stand_ins.stores import Line, Product, Store, Variant
from stand_ins.woocommerce import WooCommerceStore

_GARMENTS = {"Shirt": 45, "Tee": 25, "Jumper": 80, "Trousers": 70, "Jacket": 140, "Dress": 90}
_CLOTHS = ("Linen", "Merino", "Cotton", "Cord", "Denim")
_SIZES, _COLOURS = ("S", "M", "L", "XL"), ("Navy", "Sand", "Olive")
_COUNTRIES = {"DE": 50, "FR": 18, "NL": 12, "AT": 8, "CH": 7, "SE": 5}
_FIRST_NAMES = ("Jürgen", "Anna", "Chloé", "Lars", "Mia", "Søren", "Noor", "Luca")
_LAST_NAMES = ("Müller", "Weiß", "Dubois", "de Vries", "Berg", "Rossi", "Novak", "Keller", "Petit")
_SOCK_DAYS = 45


class ApparelStore(Store):
    """Buyers keep to their size and like one cloth. A few order socks at a steady pace."""

    def __init__(self, days=400, daily=12):
        super().__init__(orders=0, products=0, days=days)
        self.daily, self.regulars, self._buyer = daily, {}, None
        for garment, price in _GARMENTS.items():
            for cloth in _CLOTHS:
                self.add_garment(f"{cloth} {garment}", price)
        self.socks = self.add_garment("Everyday Socks", 12)
        self.trade(days + 20 - 1 / 12)

    def add_garment(self, name, price):
        product = Product(self._id(), name, self.now, self.now)
        for size in _SIZES:
            for colour in _COLOURS:
                sku = f"{product.id}-{size}-{colour[:2].upper()}"
                product.variants.append(
                    Variant(self._id(), product, f"{size}, {colour}", sku, Decimal(price), 99)
                )
        self.products[product.id] = product
        return product

    def trade(self, days):
        orders = round(days * self.daily)
        for _ in range(orders):
            self.wait(seconds=int(days * 86_400 / orders))
            order = self.sell(self.random.choice(self._customer_ids) if self._returns() else None)
            if self.random.random() < 0.03:
                self.regulars[order.customer.id] = self.now
            elif self.random.random() < 0.08:
                self.refund(order)
            for id in [id for id, due in self.regulars.items() if due <= self.now]:
                self.sell(id, self.socks)
                self.regulars[id] = self.now + timedelta(self.random.gauss(_SOCK_DAYS, 4))

    def sell(self, customer_id=None, product=None):
        self._buyer = self.customers[customer_id] if customer_id else self.add_customer()
        order = self.place(self._buyer)
        if product:
            order.lines = [self._line(product)]
        return order

    def _returns(self):
        return self.customers and self.random.random() < 0.15

    def _line(self, product=None):
        if product is None:
            cloth = _CLOTHS[self._buyer.id % len(_CLOTHS)] if self.random.random() < 0.7 else ""
            liked = [p for p in self.products.values() if p.name.startswith(cloth) and p is not self.socks]
            product = self.random.choice(liked)
        size = self._buyer.id % len(_SIZES)
        variant = product.variants[size * len(_COLOURS) + self.random.randrange(len(_COLOURS))]
        return Line(self._id(), variant, 1, Decimal(0))


class ApparelWooCommerce(WooCommerceStore):
    """Its products' pages and pictures are on the `site`."""

    def __init__(self, store, site):
        super().__init__(store)
        self.site = site

    def _order(self, order):
        row, id = super()._order(order), order.customer.id
        countries = [code for code, share in _COUNTRIES.items() for _ in range(share)]
        address = {
            "first_name": _FIRST_NAMES[id // 3 % len(_FIRST_NAMES)],
            "last_name": _LAST_NAMES[id // 7 % len(_LAST_NAMES)],
            "country": countries[id * 37 % len(countries)],
        }
        return row | {side: row[side] | address for side in ("billing", "shipping")}

    def _product(self, product):
        return super()._product(product) | {
            "permalink": f"{self.site}/product?id={product.variants[0].sku}",
            "images": [{"id": 1, "src": f"{self.site}/picture?id={product.id}"}],
            "categories": [{"id": 1, "name": product.name.split()[-1], "slug": ""}],
        }

    def _variation(self, variant):
        options = zip(("Size", "Colour"), variant.size.split(", "), strict=True)
        return super()._variation(variant) | {
            "permalink": f"{self.site}/product?id={variant.sku}",
            "image": None,
            "attributes": [
                {"id": 0, "name": name, "slug": name.lower(), "option": value} for name, value in options
            ],
        }
