"""The dual problem, its working set, and the two solvers of its subproblems."""
