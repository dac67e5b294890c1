"""Units, geographies, categories, measurements and bounds: small immutable types, and draws."""
