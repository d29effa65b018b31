"""The only Numba in the package, and no Polars.

Glossary:
    key        An int64 that sorts as the value it stands for. MISSING sorts last.
    bin        A range of one feature's keys, or one level; its code fits a byte.
    lane       One additive statistic: a class's weight, or a moment of a numeric target.
    bucket     The lanes of a set of rows: a bin, a slice of a bin, a level or one value.
    cell       A finer range of keys than a bin, for one pass over one column.
    run        Running totals over buckets in key order. Each column is a possible cut.
    member     A row in a node, with its target and its weight there.
    vote       The members that a split places, with their sides as classes.
    branch     A child's position among its siblings.
    gain       Impurity removed, times the node's weight.

Kernels allocate nothing: each caller hands in the scratch space of its own thread.
"""
