"""The ways in. A door parses, calls an operation and presents the result; it holds no rule."""
