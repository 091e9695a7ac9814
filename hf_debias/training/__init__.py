"""Fine-tuning any classifier for its worst group."""
