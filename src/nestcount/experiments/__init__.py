"""The demo city, mocks, metrics and checks."""
