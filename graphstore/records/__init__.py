"""Everything that is stored beside the graph, in typed collections."""
