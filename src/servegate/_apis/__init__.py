"""HTTP, SSE, Prometheus and one module for each API, with no network. Start at `apis`."""
