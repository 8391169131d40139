"""The last stage of configs/diffusion.yaml: the diffusion constant, which by Einstein's relation equals T."""


def fit(measure: list[dict[str, float]]) -> dict[str, float]:
    """Fit msd = 2 D t to the rows of one temperature, by least squares."""
    times = [row["lag"] * row["dt"] for row in measure]
    slope = sum(t * row["msd"] for t, row in zip(times, measure)) / sum(t * t for t in times)
    return {"D": slope / 2, "points": len(measure)}
