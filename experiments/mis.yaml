target: {class: Graphs, problem: mis, source: erdos_renyi, density: 0.15, smallest: 64, largest: 75}
minutes: 1
