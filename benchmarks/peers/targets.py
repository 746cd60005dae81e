"""What Reins must reach, beside its peers in the same run."""

from prompts import Json

# Whose figure, which one, and at most how much: a share of a peer's, or a number.
TARGETS = [
    ("reins", "A: first request, ms", 0.9, "claude-code"),
    ("reins", "A: wall, ms", 0.9, "claude-code"),
    ("reins", "B: ms per turn", 0.6, "pi"),
    ("reins", "A: peak RSS of tree, MB", 0.45, "claude-code"),
    ("reins", "A: first request, ms", 0.8, "reins-released"),
    ("reins", "A: wall, ms", 0.9, "reins-released"),
    ("reins", "B: ms per turn", 1.0, "reins-released"),
    ("reins", "A: peak RSS of tree, MB", 1.0, "reins-released"),
    ("reins", "first request, tokens", 1_200, None),
    ("reins-4tools", "first request, tokens", 800, None),
]


def against_targets(results: dict[str, Json]) -> str:
    """A line for each target whose figures were measured."""

    def median(agent: str, figure: str) -> float:
        return float(str(results[agent][figure]).split()[0])

    lines = []
    for agent, figure, most, peer in TARGETS:
        if all(figure in results.get(name, {}) for name in (agent, peer or agent)):
            value = median(agent, figure) / (median(peer, figure) if peer else 1)
            reached = f"{value:.2f} of {peer}" if peer else f"{value:.0f}"
            outcome = "met" if value <= most else "MISSED"
            lines.append(f"{agent}, {figure}: {reached}; target {most}: {outcome}\n")
    return "".join(lines)
