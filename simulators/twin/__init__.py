"""What the gate predicts with: compiler, solver, estimator, ensemble and fitting."""
