"""Running pretrained models over data: loading, batching and the embedding cache."""
