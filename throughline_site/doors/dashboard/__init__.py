"""The dashboard: pages rendered on the server, and kept live over a socket."""
