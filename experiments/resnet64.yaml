# The ResNet EBM of the GWG and DMALA papers. It needs a GPU.
data: binarized_mnist
steps: 50000
batch_size: 100
learning_rate: 0.0001
weight_decay: 0
energy: {class: ConvNet, channels: 64, blocks: 6}
sampler: {class: DMALA, moves: 40, buffer: 100, restart: 0}
