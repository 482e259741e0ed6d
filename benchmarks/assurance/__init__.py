"""`make bench-assurance`: how often a verdict is wrong, on every route and with every fault."""
