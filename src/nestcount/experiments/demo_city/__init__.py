"""A generated city, published as the Perth inputs are, for the demo and for tests."""

from nestcount.experiments.demo_city.city import City, make_city
from nestcount.experiments.demo_city.dwellings import FOCUS
from nestcount.experiments.demo_city.files import write_demo_city
from nestcount.experiments.demo_city.nesting import area_counts

__all__ = ["FOCUS", "City", "area_counts", "make_city", "write_demo_city"]
