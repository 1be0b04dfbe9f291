"""The discrete neural flow: hollow networks, their rates, exact annealing and the residual loss."""
