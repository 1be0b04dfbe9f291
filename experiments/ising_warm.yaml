target: {class: Ising, size: 10, sigma: 0.1}
minutes: 0.5
