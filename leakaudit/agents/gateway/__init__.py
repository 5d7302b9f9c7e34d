"""A model gateway's logs and routes as plain data (see docs/gateway.md)."""
