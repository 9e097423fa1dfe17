"""A made-up cross-border outdoor-sports shop of any size, for the demo, tests and benchmarks."""

from regulars.demo.shop import DemoShop, generate_shop

__all__ = ["DemoShop", "generate_shop"]
