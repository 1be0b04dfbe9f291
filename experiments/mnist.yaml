data: binarized_mnist
minutes: 5
