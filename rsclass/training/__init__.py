"""From labelled pixels to a model: `read_samples`, then `fit`, `cross_validate` and `select`."""
