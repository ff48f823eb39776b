"""Wasserstein Procrustes, for prepared rows X of shape (n, a) and Y of shape (m, d).

Over semi-orthogonal maps W of shape (a, d), and permutations p of a batch of k rows a side, it maximises

    mean_i x_i W . y_p(i)  +  <W, P>

where P is the cross-covariance of any known pairs. For a fixed W the best p is a linear assignment, and for a
fixed p the best W is a polar factor. `refine` alternates the two, and so reaches only a local optimum:
`starts` and `runs` are about where to begin. If one side's batch is longer, p also chooses k of its rows.
"""
