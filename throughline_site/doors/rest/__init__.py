"""REST, with a route for each operation that declares one."""
