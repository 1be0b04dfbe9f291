"""Maximum-likelihood training: the update, the loop around it, its watch and its checkpoints."""
