# The DNFS paper's algorithm: fresh paths for every update, and no MCMC.
data: 2spirals
minutes: 2
sampler: {class: DNFS, persistent: false}
