target: {class: Ising, size: 16, sigma: 0.22035}
minutes: 2
