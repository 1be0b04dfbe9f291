# For couplings that stand clear of the noise: select them, then fit them without a penalty.
energy: Pairwise
sparsity: 2.5
refit: true
steps: 1500
