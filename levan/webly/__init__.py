"""Learning a detector with no boxes (Divvala, Farhadi & Guestrin, CVPR 2014).

The paper's six stages are `pruning`, `grouping`, `collecting`, `mixture`, `merging` and `training`. Photos come from
`sources` or `gathering`. `run` takes them through the `stages` of one kind of features, `hog` or `deep`.
"""
