"""A generated city, published as the Perth inputs are, for the demo and for tests."""
