"""The doctor's rules: what was heard on the graph, judged against the settings."""
