"""Facts and their folds."""
