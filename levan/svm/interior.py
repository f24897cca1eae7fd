"""The same SVM by an interior-point method, for the ill-scaled problems on which coordinate descent crawls."""

import numpy as np

from levan.arrays import Floats

MAX_STEPS = 200
START = 1e4  # of each surplus and slack; steps are short if the solution's are far larger
MAX_WORK = 3e11  # multiply-adds a step
MAX_VALUES = 100_000_000


def is_affordable(n: int, d: int) -> bool:
    return n * d <= MAX_VALUES and n * d * min(n, d) <= MAX_WORK


def solve_interior(signed: Floats, costs: Floats, tolerance: float) -> tuple[Floats, float, bool]:
    """Minimise `|w|^2 / 2 + costs @ max(0, 1 - signed @ w)`. Returns w, that value, and whether the gap closed.

    Each Newton step aims at `duals * surplus = (costs - duals) * slack = barrier`, with the barrier falling to zero.
    """
    if not (costs > 0).all():
        return solve_interior(signed[costs > 0], costs[costs > 0], tolerance)
    n, d = signed.shape
    if d > n:  # w lies in the span of the rows
        basis, triangle = np.linalg.qr(signed.T)
        weights, *outcome = solve_interior(triangle.T, costs, tolerance)
        return basis @ weights, outcome[0], bool(outcome[1])
    weights, duals, surplus, slack = np.zeros(d), costs / 2, np.full(n, START), np.full(n, START)
    best, least, step = weights, np.inf, 1.0
    for _ in range(MAX_STEPS):
        shortfall, pulled, room = 1 - signed @ weights, duals @ signed, costs - duals
        if (primal := weights @ weights / 2 + costs @ shortfall.clip(0)) < least:
            best, least = weights, primal
        if least - (duals.sum() - pulled @ pulled / 2) <= tolerance * least:
            return best, least, True
        barrier = max(0.1, (1 - step) ** 2) * (duals @ surplus + room @ slack) / (2 * n)
        ease, wanted = 1 / (surplus / duals + slack / room), shortfall + barrier / duals - barrier / room
        scaled = signed * np.sqrt(ease)[:, None]
        try:
            move = np.linalg.solve(np.eye(d) + scaled.T @ scaled, pulled - weights + (ease * wanted) @ signed)
        except np.linalg.LinAlgError:
            break
        shift = ease * (wanted - signed @ move)
        more_surplus, more_slack = (
            (barrier - surplus * shift) / duals - surplus,
            (barrier + slack * shift) / room - slack,
        )
        falls = -np.r_[shift / duals, -shift / room, more_surplus / surplus, more_slack / slack]
        step = 0.99 / max(falls.max(), 0.99)
        weights, duals = weights + step * move, duals + step * shift
        surplus, slack = surplus + step * more_surplus, slack + step * more_slack
    return best, least, False
