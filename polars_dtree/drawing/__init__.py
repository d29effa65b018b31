"""Pictures of a tree, drawn from left to right.

`outline` says which boxes there are and `folding` which of them are open. `captions` words and
measures each box, `layout` places it and `cards` draws it. `key` explains the picture, `documents`
puts all that into SVG or HTML, and `figure` is what users call.
"""
