target: {class: Potts, size: 16, q: 3, beta: 1.005}
minutes: 15
intervals: 256
