"""The one rule by which a remedy is preferred to another, on rows that neither was tuned on."""
