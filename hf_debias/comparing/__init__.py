"""`compare`: many methods on one encoding, side by side."""

FILES = TABLE, CHART, MAP = "results.csv", "accuracy.png", "embeddings.png"
