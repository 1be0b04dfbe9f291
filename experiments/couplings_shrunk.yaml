# For couplings that the data barely shows: a light penalty on all of them.
energy: Pairwise
sparsity: 0.4
learning_rate: 0.05
batch_size: 900
averaging: 0.3
steps: 2500
