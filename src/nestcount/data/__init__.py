"""Areas, queries and published tables: small immutable types."""
