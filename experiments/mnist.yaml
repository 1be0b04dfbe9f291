data: binarized_mnist
minutes: 30
