target: {class: Ising, size: 24, sigma: 0.22035}
minutes: 4
