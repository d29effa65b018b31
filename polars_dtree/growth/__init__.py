"""The engine: grows a tree from a source of rows, by rules that name no algorithm."""
