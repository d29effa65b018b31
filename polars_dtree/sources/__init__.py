"""Where the rows are. A source answers the engine's requests for a batch of nodes."""
