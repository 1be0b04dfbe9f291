target: {class: Graphs, problem: maxcut, source: barabasi_albert, attachments: 4, smallest: 64, largest: 75}
minutes: 1
