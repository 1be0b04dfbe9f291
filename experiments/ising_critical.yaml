target: {class: Ising, size: 10, sigma: 0.22305}
minutes: 0.5
